import subprocess
import sys
import time
from pathlib import Path

import psutil
from scipy import sparse

import xbench
from tests.support import easy_dataset

LEARNERS = Path(__file__).with_name("learners.py")


def run(learners, dataset=None, **settings):
    return xbench.run(dataset or easy_dataset(), learners, progress=False, **{"reveal": [0, 40], **settings})


def write_data(folder="data"):
    """The easy data set, in the PECOS layout."""
    dataset = easy_dataset()
    Path(folder).mkdir(parents=True)
    for part, rows in (("trn", dataset.train), ("tst", dataset.test)):
        sparse.save_npz(f"{folder}/X.{part}.npz", rows.features)
        sparse.save_npz(f"{folder}/Y.{part}.npz", rows.labels)
    return str(Path(folder).resolve())


def start_cli(*arguments):
    command = [sys.executable, "-m", "xbench", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def alive(pids):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [pid for pid in pids if runs(pid)]
