"""From a results folder and a user's filters to the leaderboards that a report shows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from xbench.errors import InputError, unknown_name
from xbench.report.analysis.leaderboard import Leaderboard, by_dataset
from xbench.report.analysis.metric_keys import families, k_of, recorded_keys
from xbench.report.analysis.published import publication_for
from xbench.results.folder import ResultsFolder
from xbench.results.record import Result
from xbench.scoring import DEFAULT_KS, DEFAULT_METRICS, metric_keys

_SHORTEST_FINGERPRINT = 6


@dataclass(frozen=True)
class Selection:
    """What a user asked to see. An empty field selects everything."""

    datasets: Sequence[str] = ()
    learners: Sequence[str] = ()
    metrics: Sequence[str] = ()
    ks: Sequence[int] = ()

    def results(self, results: Sequence[Result]) -> list[Result]:
        named = _matching(results, self.datasets, "data set", _matches_dataset, (each.dataset for each in results))
        # The same data may have been run under several names, and all those results share a table.
        fingerprints = {result.fingerprint for result in named}
        results = [result for result in results if result.fingerprint in fingerprints]
        return _matching(results, self.learners, "learner", _matches_learner, (each.variant for each in results))

    def keys(self, recorded: Sequence[str]) -> list[str]:
        """The metrics asked for. Where only their names or only their ks are, the rest is as recorded."""
        if not (self.metrics or self.ks):
            return list(recorded)
        names = self.metrics or list(families(recorded)) or DEFAULT_METRICS
        return metric_keys(names, self.ks or [k_of(key) for key in recorded] or DEFAULT_KS)

    def boards(self, folder: ResultsFolder, results: Sequence[Result]) -> list[Leaderboard]:
        groups = by_dataset(self.results(results)).items()
        found = [
            Leaderboard(folder, title, each, self.keys(self._default_keys(folder, each))) for title, each in groups
        ]
        if self.metrics or self.ks:
            _check_depth(found)
        return found

    def _default_keys(self, folder: ResultsFolder, results: Sequence[Result]) -> list[str]:
        """The recorded metrics, plus the SwiftXML supplement's form of PSnDCG where its figures are shown."""
        keys = recorded_keys(results)
        if publication := publication_for(folder, results[0]):
            levels = {result.reveal for result in results}
            published = {key for level, key in publication.columns() if level in levels}
            matlab_keys = [f"PSnDCG-matlab@{k_of(key)}" for key in families(keys).get("PSnDCG", [])]
            keys += [key for key in matlab_keys if key in published and key not in keys]
        return keys


def _matches_dataset(result: Result, name: str) -> bool:
    return result.dataset == name or (len(name) >= _SHORTEST_FINGERPRINT and result.fingerprint.startswith(name))


def _matches_learner(result: Result, name: str) -> bool:
    return name in (result.variant, result.learner)


def _matching(
    results: Sequence[Result],
    names: Sequence[str],
    kind: str,
    matches: Callable[[Result, str], bool],
    known: Iterable[str],
) -> list[Result]:
    for name in names:
        if not any(matches(result, name) for result in results):
            raise unknown_name(kind, name, known)
    return [result for result in results if not names or any(matches(result, name) for name in names)]


def _check_depth(found: Sequence[Leaderboard]) -> None:
    """Refuse a k that no stored ranking reaches. Where only some fall short, the tables say which."""
    depth = max((each.depth for board in found for each in board.results if each.status == "ok"), default=None)
    for key in (key for board in found for key in board.keys):
        if depth is not None and k_of(key) > depth:
            raise InputError(
                f"{key} needs {k_of(key)} labels a row, and only {depth} were stored; "
                f"ask for a smaller k, or run again with --depth {k_of(key)}"
            )
