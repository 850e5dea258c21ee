"""The checks in a process of their own, so that a hang or a crash is a verdict like any other."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator

from xbench.specs.parse import build_learner
from xbench.testing.suite import SUITE, Verdict, judge
from xbench.util.subprocesses import end_group, end_with_parent


def verdicts(spec: str, seconds: float) -> Iterator[Verdict]:
    """A verdict for each check, as it is reached. A check may take `seconds`."""
    pending = list(SUITE)
    while pending:
        command = [sys.executable, "-P", "-m", "xbench.testing.isolated", spec, *pending]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as process:
            assert process.stdout
            try:
                process.stdout.readline()  # starting up is not the learner's time
                while pending:
                    yield _next_verdict(process, pending.pop(0), seconds)
                    if process.returncode is not None:
                        break
            finally:
                end_group(process)


def _next_verdict(process: "subprocess.Popen[bytes]", check: str, seconds: float) -> Verdict:
    assert process.stdout
    lines: list[bytes] = []
    reader = threading.Thread(target=lambda pipe: lines.append(pipe.readline()), args=[process.stdout], daemon=True)
    reader.start()
    reader.join(seconds)
    if lines and lines[0]:
        return Verdict(*json.loads(lines[0]))
    has_hung = not lines
    end_group(process)
    if has_hung:
        mend = "bound every loop that waits for convergence; if it is only slow, raise --timeout"
        return Verdict(check, "failed", f"it was still running after {seconds:g} seconds", mend)
    mend = "look for a read out of bounds in native code (NUMBA_BOUNDSCHECK=1 finds it in numba's), or a call to exit"
    return Verdict(check, "failed", f"its process died with status {process.returncode}", mend)


def main(spec: str, *checks: str) -> None:
    end_with_parent()
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # what the learner prints must not be taken for a verdict
        learner = build_learner(spec)
        print(file=answers, flush=True)
        for check in checks:
            verdict = judge(learner, check)
            sys.stdout.flush()
            print(json.dumps(verdict), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
