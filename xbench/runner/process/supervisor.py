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


def adopt_orphans() -> None:
    """Make even a descendant that turns itself into a daemon stay a descendant of this process."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def main(channel: int) -> None:
    adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    command = [sys.executable, "-P", "-u", "-X", "faulthandler", "-m", "xbench.runner.process.worker", str(channel)]
    worker = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[channel], process_group=0)
    try:
        os.close(channel)
        while worker.poll() is None and not select.select([sys.stdin], [], [], 0.05)[0]:
            pass
    finally:
        descendants = psutil.Process().children(recursive=True)  # first, for systems where orphans are not adopted
        with contextlib.suppress(OSError):
            os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()
        kill_descendants(descendants)
    sys.exit(worker.returncode if worker.returncode >= 0 else 128 - worker.returncode)


def kill_descendants(known: list[psutil.Process] | None = None) -> None:
    descendants = known or psutil.Process().children(recursive=True)
    while descendants:  # repeat, as one may have forked in the meantime
        for process in descendants:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(descendants, timeout=0.2)
        descendants = psutil.Process().children(recursive=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
