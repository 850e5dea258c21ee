"""The runner's side of a learner's process: sends it requests, and enforces the limits from outside."""

import contextlib
import math
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import psutil

from xbench.results.record import Status
from xbench.runner.job import Cancelled, Job, Limits, Listener
from xbench.runner.process import messages
from xbench.util.subprocesses import Child

_POLL_SECONDS = 0.05
# Listing a process's descendants reads the whole process table, so it is done less often.
_POLLS_PER_LISTING = 5
# The share of the time that may go to finding the pages that processes share.
_WALKING_SHARE = 0.02
_MAX_LOG_BYTES = 256 * 2**20
_THREAD_VARIABLES = [
    *(f"{pool}_NUM_THREADS" for pool in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR", "RAYON")),
    "VECLIB_MAXIMUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
]


class Failure(Exception):
    """A request that the learner declined, failed or did not survive."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status, self.reason = status, reason


class LearnerProcess:
    """A worker process, under its supervisor. Leaving a `with` block ends the process and all that it started."""

    def __init__(self, job: Job, log: Path, listener: Listener, cancelled: Callable[[], bool]) -> None:
        self.peak_bytes = 0
        """The most memory that the process and its descendants were seen to hold. The caller may reset it."""
        self.exit_reason: Failure | Cancelled | None = None
        self._log, self._limits, self._listener, self._cancelled = log, job.limits, listener, cancelled
        self._deadline = math.inf
        ours, theirs = socket.socketpair()
        with ours, theirs, log.open("ab") as output:
            self._requests, self._replies = ours.makefile("wb"), ours.makefile("rb")
            self._supervisor = Child(
                "xbench.runner.process.supervisor",
                theirs.fileno(),
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                env=_environment(job.threads),
            )
        self._compiling = False
        self._waiting_pid: int | None = None
        self._closing = threading.Event()
        self._watchdog = threading.Thread(target=self._watch, daemon=True)
        self._watchdog.start()

    def request(self, name: str, seconds: float, **arguments: Any) -> Any:
        """Call a method of the `Worker`, which has this many seconds to answer."""
        if self.exit_reason:
            raise self.exit_reason
        self._deadline = time.monotonic() + seconds
        try:
            self._exchange(messages.send, self._requests, (name, arguments))
            while True:
                match self._exchange(messages.receive, self._replies):
                    case "ok", reply:
                        return reply
                    case "progress", (done, total):
                        self._listener.progress("fitting", done, total)
                    case "point", (step, values):
                        self._listener.point(step, values)
                    case "warning", message:
                        self._listener.warn(message)
                    case "compiling", compiling:
                        self._compiling = compiling
                        self._listener.progress("compiling, once only" if compiling else "warming up", 0, 0)
                    case status, reason:
                        raise Failure(status, reason)
        finally:
            self._deadline = math.inf

    @contextlib.contextmanager
    def forked(self) -> Iterator[None]:
        """Inside the block a fork of the process answers the requests, and what it changes is then forgotten."""
        self._waiting_pid = self.request("fork", math.inf)
        yield
        with contextlib.suppress(Failure):  # `exit_reason` tells the caller
            self.request("end_fork", math.inf)
        self._waiting_pid = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._closing.set()
        self._watchdog.join()
        self._supervisor.stop(grace_seconds=None)  # it needs time to kill the learner's descendants
        for stream in (self._requests, self._replies):
            with contextlib.suppress(OSError):
                stream.close()

    def _exchange(self, operation: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return operation(*arguments)
        except (EOFError, OSError, ValueError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._supervisor.wait(timeout=2)
            self.exit_reason = self.exit_reason or _describe_exit(self._supervisor.returncode)
            raise self.exit_reason from None

    def _watch(self) -> None:
        descendants: list[psutil.Process] = []
        listed_for = self._waiting_pid
        polls, before, gauge = 0, time.monotonic(), MemoryGauge(self._limits.memory_bytes)
        while not (self._closing.wait(_POLL_SECONDS) or self.exit_reason):
            now = time.monotonic()
            if self._compiling:
                self._deadline += now - before
            if polls % _POLLS_PER_LISTING == 0 or not descendants or listed_for != self._waiting_pid:
                listed_for = self._waiting_pid
                with contextlib.suppress(psutil.Error, OSError):
                    descendants = psutil.Process(self._supervisor.pid).children(recursive=True)
                    if self._log.stat().st_size > _MAX_LOG_BYTES:
                        self._log.write_text("The learner's earlier output was too long to keep.\n")
            polls, before = polls + 1, now
            # A process that waits for its fork holds the same pages as the fork does.
            working = [process for process in descendants if process.pid != self._waiting_pid]
            self.exit_reason = self.exit_reason or self._exceeded_limit(gauge.read(working))
        self._supervisor.stop(grace_seconds=None)  # which also ends the wait for a reply

    def _exceeded_limit(self, resident: int) -> Failure | Cancelled | None:
        self.peak_bytes = max(self.peak_bytes, resident)
        if self._cancelled():
            return Cancelled()
        limit = self._limits.memory_bytes
        if limit and resident > limit:
            return Failure("out-of-memory", f"it passed the memory limit of {limit / 2**20:,.0f} MiB; raise --memory")
        if time.monotonic() > self._deadline:
            return timed_out(self._limits)
        return None


def timed_out(limits: Limits) -> Failure:
    return Failure("timeout", f"it passed the time limit of {limits.seconds or 0:g} s; raise --timeout")


def _environment(threads: int) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name != "XBENCH_DATA"}
    inherited.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # so that CUDA numbers GPUs as nvidia-smi does
    # OpenBLAS's idle threads spin for 2^n cycles. Its default would add 0.1 CPU seconds to every level's ranking.
    inherited.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    return inherited | dict.fromkeys(_THREAD_VARIABLES, str(threads))


class MemoryGauge:
    """The resident memory of some processes. Pages that they share, as forks do with their parent, count once.

    Finding those pages walks the page tables, which takes milliseconds and stalls the processes. So it is done only
    now and then, when the processes change, and before a limit is said to be passed.
    """

    def __init__(self, limit: int | None) -> None:
        self._limit = limit or math.inf
        self._walked: list[psutil.Process] = []
        self._counted_twice, self._next_walk = 0, 0.0

    def read(self, processes: list[psutil.Process]) -> int:
        resident, started = _total(processes, lambda process: process.memory_info().rss), time.monotonic()
        if len(processes) < 2:
            return resident
        if processes != self._walked or started > self._next_walk or resident - self._counted_twice > self._limit:
            self._walked, self._counted_twice = processes, _total(processes, _shared_bytes)
            self._next_walk = started + (time.monotonic() - started) / _WALKING_SHARE
        return resident - self._counted_twice


def _shared_bytes(process: psutil.Process) -> int:
    memory = process.memory_full_info()
    return int(memory.rss - getattr(memory, "pss", memory.rss))


def _total(processes: list[psutil.Process], measure: Callable[[psutil.Process], int]) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += measure(process)
    return total


def _describe_exit(status: int | None) -> Failure:
    if status is None:
        return Failure("failed", "it broke its connection to the runner")
    number = status - 128 if status > 128 else -status
    if number == signal.SIGKILL:
        return Failure("failed", "it was killed (SIGKILL), which the system does when it runs out of memory")
    if number in signal.valid_signals():
        return Failure("failed", f"it crashed with signal {number} ({signal.strsignal(number)})")
    return Failure("failed", f"its process exited with status {status}")
