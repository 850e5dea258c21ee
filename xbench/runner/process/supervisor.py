"""Starts a learner's process, and ends it and all its descendants when it exits or our standard input closes.

The runner holds the other end of that input, so the system closes it however the runner dies. This is a process of
its own, because a learner stuck in native code would never let a thread of its own process run.
"""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import sys

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def main(channel: int) -> None:
    if sys.platform == "linux":  # adopt orphans, so that even a child that makes itself a daemon is found
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    command = [sys.executable, "-P", "-u", "-X", "faulthandler", "-m", "xbench.runner.process.worker", str(channel)]
    worker = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[channel], process_group=0)
    try:
        os.close(channel)
        while worker.poll() is None and not select.select([sys.stdin], [], [], 0.05)[0]:
            pass
    finally:
        _end_descendants(worker)
    sys.exit(worker.returncode if worker.returncode >= 0 else 128 - worker.returncode)


def _end_descendants(worker: subprocess.Popen[bytes]) -> None:
    descendants = psutil.Process().children(recursive=True)
    with contextlib.suppress(OSError):
        os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()
    while descendants:  # repeat, as one may have forked in the meantime
        for process in descendants:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(descendants, timeout=0.2)
        descendants = psutil.Process().children(recursive=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
