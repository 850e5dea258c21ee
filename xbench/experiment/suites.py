"""Suites: named, versioned benchmarks that fix the data and the settings, so that anyone's rows can be compared."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xbench.data import catalogue, load_dataset
from xbench.dataset import Dataset
from xbench.errors import InputError
from xbench.protocol import Level
from xbench.registry.discovery import registry

_SETTINGS = ("reveal", "metrics", "k", "seeds", "threads", "timeout", "memory")


@dataclass(frozen=True, kw_only=True)
class Suite:
    """The data sets and settings of `xbench run --suite NAME`. A plugin offers it through `xbench_suites`.

    A published version never changes: any change to its data or settings gets a new `version`. A setting that is None
    is left to the user.

    Attributes:
        name: The name that users give.
        version: Counts from 1.
        datasets: Each data set's fingerprint, as `xbench data info` prints it, by a name that `-d` accepts.
        description: One sentence for `xbench list suites`.
        reveal: The levels: percentages of labels revealed, or "given".
        metrics: The metrics' names.
        k: The metrics' cut-offs.
        seeds: The seeds.
        threads: The threads that each learner gets. A run may give it fewer.
        timeout: The seconds allowed for a fit and one level's ranking.
        memory: The memory allowed for a learner, such as "8G".
    """

    name: str
    version: int
    datasets: Mapping[str, str]
    description: str = ""
    reveal: Sequence[Level] | None = None
    metrics: Sequence[str] | None = None
    k: Sequence[int] | None = None
    seeds: Sequence[int] | None = None
    threads: int | None = None
    timeout: float | None = None
    memory: str | None = None

    @property
    def id(self) -> str:
        """`NAME@VERSION`, as results record it."""
        return f"{self.name}@{self.version}"

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that the suite fixes, by the names of `xbench.run`'s arguments."""
        return {name: getattr(self, name) for name in _SETTINGS if getattr(self, name) is not None}

    def select(self, names: Iterable[str] = ()) -> list[str]:
        """Narrow the suite to some of its data sets.

        Args:
            names: Names of the suite's data sets, in any case. With none, all are selected.

        Returns:
            The names as the suite spells them, in its order.

        Raises:
            InputError: If a name is not in the suite.
        """
        by_folded = {name.casefold(): name for name in self.datasets}
        chosen = set()
        for name in names:
            if name.casefold() not in by_folded:
                raise InputError(f"'{name}' is not in the suite {self.id}; choose from {', '.join(self.datasets)}")
            chosen.add(by_folded[name.casefold()])
        return [name for name in self.datasets if name in chosen or not chosen]

    def load(self, name: str) -> Dataset:
        """Load one of the suite's data sets, downloading it if `$XBENCH_DATA` has no copy with its fingerprint.

        Args:
            name: A key of `datasets`.

        Returns:
            The data set.

        Raises:
            InputError: If it cannot be had, or has another fingerprint.
        """
        fingerprint = self.datasets[name]
        entry = catalogue.entry_with(fingerprint)
        dataset = replace(catalogue.load_exact(entry, name), name=name) if entry else load_dataset(name)
        if dataset.fingerprint != fingerprint:
            advice = "ask the suite's authors for their copy"
            if entry:
                advice = f"delete {catalogue.download_folder(entry.name)} to download it again"
            raise InputError(
                f"{name} has the fingerprint {dataset.fingerprint}, not {self.id}'s {fingerprint}; {advice}"
            )
        return dataset

    def pending_download(self, name: str) -> str | None:
        """Say what `load` would download, without downloading it.

        Args:
            name: A key of `datasets`.

        Returns:
            A sentence, or None if nothing would be downloaded.
        """
        entry = catalogue.entry_with(self.datasets[name])
        if entry is None:
            return catalogue.pending_download(name)
        return None if catalogue.exact_copy(entry, name) else catalogue.pending_download(entry.name, use_local=False)


def find_suite(name: str) -> Suite:
    """Return the suite `NAME@VERSION`, or the newest version of `NAME`.

    Raises:
        InputError: If no plugin offers it.
    """
    offered = registry().names("suites")
    keys = [key for key in offered if name in (key, key.partition("@")[0])]
    # With no match, the registry's own error suggests a name.
    suites: list[Suite] = [registry().get("suites", key) for key in keys or [name]]
    return max(suites, key=lambda suite: suite.version)
