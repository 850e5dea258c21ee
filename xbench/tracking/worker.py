"""The process that talks to MLflow. It makes one pass for each line of input, and answers with a line of JSON."""

import contextlib
import json
import os
import queue
import sys
import threading
import time
from pathlib import Path
from typing import Any

from xbench.tracking.target import Target, without_passwords

_NICENESS = 10


def main(folder: str, priority: str) -> None:
    if priority == "background":
        _give_way()
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    answers, sys.stdout = sys.stdout, sys.stderr
    target = Target.of(Path(folder))
    os.chdir(target.working_folder or ".")
    with contextlib.suppress(Exception):  # a fault shows again in the pass, which reports it
        import xbench.tracking.reconcile  # noqa: F401
    while True:
        closing = requests.get().strip() == "closing"
        started = time.process_time()
        answer = _one_pass(target, closing)
        print(json.dumps(answer | {"cpu_seconds": time.process_time() - started}), file=answers, flush=True)


def _give_way() -> None:
    with contextlib.suppress(OSError, AttributeError):
        os.nice(_NICENESS)
        # Linux may share the processor out by session first, and this process has a session to itself.
        Path("/proc/self/autogroup").write_text(str(_NICENESS))


def _listen(requests: queue.SimpleQueue[str]) -> None:
    for line in sys.stdin:
        requests.put(line)
    os._exit(0)  # the input ends when the parent does, however it was killed


def _one_pass(target: Target, closing: bool) -> dict[str, Any]:
    try:
        from xbench.tracking.reconcile import mirror

        return mirror(target, closing)
    except Exception as error:
        return {"error": _cause(error)}


def _cause(error: BaseException) -> str:
    """The innermost reason, such as "Connection refused": the outer ones bury it in a paragraph."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    message = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return without_passwords(" ".join(message.split()))[:200]


if __name__ == "__main__":
    main(*sys.argv[1:])
