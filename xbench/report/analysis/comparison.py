"""The differences between two sets of results, A and B, with their intervals and tests."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from xbench.errors import InputError, unknown_name
from xbench.protocol import Level, ascending
from xbench.report.analysis import statistics
from xbench.report.analysis.leaderboard import by_dataset, grouped
from xbench.report.analysis.metric_keys import k_of, leading_keys
from xbench.report.analysis.rescoring import Measurement, Rescorer
from xbench.report.analysis.selection import Selection
from xbench.report.formatting import level_name, listed
from xbench.results.folder import ResultsFolder
from xbench.results.record import Result

logger = logging.getLogger(__name__)


class Side(NamedTuple):
    name: str
    folder: ResultsFolder
    results: Sequence[Result]


@dataclass(frozen=True, kw_only=True)
class Difference:
    """What `xbench compare --json` prints. Figures are fractions, and `difference` is B minus A."""

    dataset: str
    variant_a: str
    variant_b: str
    reveal: Level
    metric: str | None = None
    a: float | None = None
    b: float | None = None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    verdict: Literal["better", "worse", "same", "untested", "broken"] = "untested"
    reason: str | None = None
    """Why B is broken: it has no figures where A has."""

    @property
    def is_regression(self) -> bool:
        return self.verdict in ("worse", "broken")


def learner_side(folder: ResultsFolder, results: Sequence[Result], name: str) -> Side:
    """The variant of this name, or else the only variant of the learner of this name."""
    own = [each for each in results if each.variant == name] or [each for each in results if each.learner == name]
    if not own:
        raise InputError(f"{folder.path}: {unknown_name('learner', name, (each.variant for each in results))}")
    variants = sorted({result.variant for result in own})
    if len(variants) > 1:
        raise InputError(f"{name} has several variants in {folder.path}; name one of {listed(variants)}")
    return Side(name, folder, own)


def differences(a: Side, b: Side, selection: Selection) -> list[Difference]:
    """Compare each data set, learner and level that both sides have, with Holm's correction over all of them."""
    found: list[Difference] = []
    partners = _partners(a, b)
    in_b = grouped(b.results, lambda result: (result.data_id, result.variant, result.reveal))
    for title, results in by_dataset(selection.results(a.results)).items():
        keys = selection.keys(leading_keys(results))
        for variant, own in sorted(grouped(results, lambda result: result.variant).items()):
            partner, missing = partners.get(variant, variant), []
            for level in ascending(result.reveal for result in own if result.status == "ok"):
                before = [result for result in own if result.reveal == level and result.status == "ok"]
                if after := in_b.get((before[0].data_id, partner, level)):
                    blank = Difference(dataset=title, variant_a=variant, variant_b=partner, reveal=level)
                    found += _compare(blank, a._replace(results=before), b._replace(results=after), keys)
                else:
                    missing.append(level_name(level))
            if missing:
                logger.warning("not compared: B has no %s on %s at %s", partner, title, listed(missing))
    if not found:
        raise InputError(
            f"{a.name} and {b.name} have nothing to compare; run both on the same data, propensities and levels"
        )
    return _with_verdicts(found)


def _partners(a: Side, b: Side) -> dict[str, str]:
    """Variants pair by name. Where each side has only one, they pair whatever their names."""
    ours, theirs = ({result.variant for result in side.results} for side in (a, b))
    return {ours.pop(): theirs.pop()} if len(ours) == len(theirs) == 1 else {}


def _compare(blank: Difference, a: Side, b: Side, keys: Sequence[str]) -> Iterator[Difference]:
    # The same seed gives the same revealed labels, which makes the pairing much tighter.
    if seeds := {result.seed for result in a.results} & {result.seed for result in b.results}:
        a, b = (side._replace(results=[each for each in side.results if each.seed in seeds]) for side in (a, b))
    if failure := next((result for result in b.results if result.status != "ok"), None):
        yield replace(blank, verdict="broken", reason=f"{failure.status}: {failure.reason}")
        return
    before, after = _measure(a, keys), _measure(b, keys)
    for key in keys:
        old, new = before[key], after[key]
        difference = replace(blank, metric=key, a=old.value, b=new.value, difference=new.value - old.value)
        if old.terms and new.terms:
            p_value = float(statistics.paired_p_values([old.terms, new.terms])[0, 1])
            difference = replace(difference, interval=statistics.difference(old.terms, new.terms), p_value=p_value)
        yield difference


def _measure(side: Side, keys: Sequence[str]) -> Mapping[str, Measurement]:
    """A missing figure is an error here, or a regression check could pass without testing anything."""
    measured = Rescorer(side.folder, keys, strict=True).measure(side.results)
    for key in keys:
        if key not in measured:
            variant = side.results[0].variant
            raise InputError(f"{side.folder.path} cannot give {key} for {variant}; run it with --depth {k_of(key)}")
    return measured


def _with_verdicts(found: Sequence[Difference]) -> list[Difference]:
    adjusted = iter(statistics.holm(np.array([each.p_value for each in found if each.p_value is not None])).tolist())
    judged = []
    for each in found:
        if each.p_value is not None and each.difference is not None:
            p_value = next(adjusted)
            each = replace(each, p_value=p_value, verdict="same")
            if p_value < statistics.ALPHA:
                each = replace(each, verdict="better" if (each.difference or 0) > 0 else "worse")
        judged.append(each)
    return judged
