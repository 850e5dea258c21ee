"""A job, which is one fit and the levels that it ranks; what it answers; and what can run one."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from xbench.dataset import Dataset
from xbench.protocol import Level
from xbench.ranking import Ranking
from xbench.results.record import Status
from xbench.runner.code.bundle import Code


class Cancelled(Exception):
    """The run was interrupted, so the job was ended without an answer."""


@dataclass(frozen=True)
class Limits:
    seconds: float | None = None
    memory_bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class Job:
    name: str
    code: Code
    transductive: bool
    levels: tuple[Level, ...]
    """In ascending order."""
    seed: int
    depth: int
    threads: int
    limits: Limits
    fit_key: str
    """A hash of all that the fit depends on. It names the job's log, workdir and kept model."""
    keep_model: bool = False


@dataclass(frozen=True)
class Answer:
    """How one level went."""

    level: Level
    status: Status
    reason: str | None = None
    ranking: Ranking | None = None
    measured: dict[str, Any] = field(default_factory=dict)
    """The fields of a `Result` that only the machine that ran the job knows: costs, diagnostics, versions."""


@dataclass(frozen=True)
class JobFiles:
    """Where a job's files lie, within a results folder or a cluster worker's scratch folder."""

    root: Path
    fit_key: str

    @property
    def log(self) -> Path:
        return self.root / "logs" / f"{self.fit_key}.log"

    @property
    def workdir(self) -> Path:
        return self.root / "work" / self.fit_key

    @property
    def scratch(self) -> Path:
        return self.root / "work" / f"{self.fit_key}-scratch"

    @property
    def model(self) -> Path:
        return self.root / "models" / self.fit_key

    def note(self, line: str) -> None:
        """Add a line of the runner's to the log."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a", encoding="utf-8", errors="replace") as log:
            log.write(line + "\n")


class Listener(Protocol):
    """Hears from a job as it runs."""

    def progress(self, stage: str, done: float, total: float) -> None: ...

    def point(self, step: int, values: dict[str, float]) -> None: ...

    def answer(self, answer: Answer) -> None: ...


class Executor(Protocol):
    """A place where jobs run: this machine, or a cluster."""

    slots: int
    """How many jobs may be handed to `execute` at once."""

    def default_threads(self) -> int: ...

    def execute(self, job: Job, dataset: Dataset, files: JobFiles, listener: Listener) -> None:
        """Give one answer for each of the job's levels, or raise `Cancelled`."""
