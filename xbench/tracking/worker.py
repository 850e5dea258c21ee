"""The process that talks to MLflow. It syncs once for each line of input, and answers with a line of JSON."""

import contextlib
import json
import os
import queue
import sys
import time
from pathlib import Path
from typing import Any

from xbench.tracking.target import Target, root_cause
from xbench.util.subprocesses import exit_with_parent

_NICENESS = 10


def main(folder: str, priority: str) -> None:
    if priority == "background":
        _lower_priority()
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    exit_with_parent(requests.put)
    answers, sys.stdout = sys.stdout, sys.stderr
    target = Target.of(Path(folder))
    os.chdir(target.working_folder or ".")
    with contextlib.suppress(Exception):  # an error shows again in the sync, which reports it
        import xbench.tracking.reconcile  # noqa: F401
    while True:
        closing = requests.get().strip() == "closing"
        started = time.process_time()
        answer = _sync(target, closing)
        print(json.dumps(answer | {"cpu_seconds": time.process_time() - started}), file=answers, flush=True)


def _lower_priority() -> None:
    with contextlib.suppress(OSError, AttributeError):
        os.nice(_NICENESS)
        # Linux may divide processor time between sessions first, and this process has its own.
        Path("/proc/self/autogroup").write_text(str(_NICENESS))


def _sync(target: Target, closing: bool) -> dict[str, Any]:
    try:
        from xbench.tracking.reconcile import reconcile

        return reconcile(target, closing)
    except Exception as error:
        return {"error": root_cause(error)}


if __name__ == "__main__":
    main(*sys.argv[1:])
