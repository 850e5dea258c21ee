"""Runs the checks in a child process, so that a hang or a crash is reported like any other failure."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator

from xbench.specs.parse import build_learner
from xbench.testing.suite import SUITE, Verdict, run_check
from xbench.util.subprocesses import Child, exit_with_parent


def verdicts(spec: str, seconds: float) -> Iterator[Verdict]:
    """Yield a verdict for each check as it finishes. Each check may take `seconds`."""
    pending = list(SUITE)
    while pending:
        with Child("xbench.testing.isolated", spec, *pending, stdout=subprocess.PIPE) as child:
            child.read_line()  # starting up does not count towards the learner's time
            while pending and child.returncode is None:
                yield _next_verdict(child, pending.pop(0), seconds)


def _next_verdict(child: Child, check: str, seconds: float) -> Verdict:
    try:
        line = child.read_line(seconds)
    except TimeoutError:
        fix = "bound every loop that waits for convergence; if it is only slow, raise --timeout"
        return Verdict(check, "failed", f"it was still running after {seconds:g} seconds", fix)
    if line:
        return Verdict(*json.loads(line))
    child.stop()
    fix = "look for a read out of bounds in native code (NUMBA_BOUNDSCHECK=1 finds it in numba's), or a call to exit"
    return Verdict(check, "failed", f"its process died with status {child.returncode}", fix)


def main(spec: str, *checks: str) -> None:
    exit_with_parent()
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # what the learner prints must not be read as a verdict
        learner = build_learner(spec)
        print(file=answers, flush=True)
        for check in checks:
            verdict = run_check(learner, check)
            sys.stdout.flush()
            print(json.dumps(verdict), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
