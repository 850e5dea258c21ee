"""The part of a report that goes beyond the tables: charts, thresholds and example rows."""

import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from xbench.dataset import inverse_propensities
from xbench.errors import InputError
from xbench.metric import Outcome
from xbench.report.analysis import breakdowns
from xbench.report.analysis.breakdowns import Curve
from xbench.report.analysis.leaderboard import Leaderboard
from xbench.report.blocks import Block, Cell, Column, Heading, Paragraph, Row, Table
from xbench.report.formatting import level_phrase, percent
from xbench.report.palette import Look
from xbench.report.sections import charts
from xbench.report.sections.accuracy import label
from xbench.report.sections.drawing import Series
from xbench.results.record import Result

logger = logging.getLogger(__name__)

_K = 5
_MOST_SERIES = 10
_LEARNERS_IN_EXAMPLES = 4
_SAFE_PRECISION = 0.8


def overview(name: str, board: Leaderboard, looks: Mapping[str, Look]) -> Iterator[Block]:
    """`name` starts the name of each chart."""
    series, everyone = _series(board, looks), sum(bool(board.successes(variant)) for variant in board.variants)
    if everyone > len(series):
        aside = f"The charts name the {len(series)} best of {everyone:,} learners. Choose others with -l."
        yield Paragraph(aside, is_aside=True)
    if len(board.levels) > 1:
        yield Heading("As more labels are revealed")
        yield charts.by_level(f"{name}-levels", board, series)


def closer_look(name: str, board: Leaderboard, looks: Mapping[str, Look]) -> Iterator[Block]:
    series = _series(board, looks)
    if chart := charts.by_cost(f"{name}-costs", board, series):
        yield Heading("Accuracy against cost")
        yield chart
    try:
        yield from list(_from_rankings(name, board, _first_seeds(board, series)))
    except InputError as error:
        logger.warning("%s: the charts that need its rankings are left out: %s", board.title, error)


def _series(board: Leaderboard, looks: Mapping[str, Look]) -> list[Series]:
    best = [variant for variant in board.variants if board.successes(variant)][:_MOST_SERIES]
    return [Series(each, label(board, each), looks[each], board.is_transductive(each)) for each in best]


def _first_seeds(board: Leaderboard, series: Sequence[Series]) -> dict[Series, Result]:
    """The results at the focus level for the seed that most learners have, so that all share their hidden labels."""
    found = [(each, result) for each in series for result in board.successes(each.variant, board.focus)]
    seeds = [result.seed for _, result in found]
    return {each: result for each, result in found if result.seed == max(sorted(seeds), key=seeds.count)}


def _from_rankings(name: str, board: Leaderboard, results: Mapping[Series, Result]) -> Iterator[Block]:
    if not results:
        return
    first = next(iter(results.values()))
    dataset = board.folder.dataset(first.fingerprint)
    revealed, hidden = dataset.reveal(first.reveal, first.seed)
    if not hidden.nnz:
        return
    k = min(_K, *(result.depth for result in results.values()))
    bins = breakdowns.frequency_bins(dataset.label_counts, hidden)
    weights = inverse_propensities(dataset.label_counts, dataset.train_rows, first.propensity_a, first.propensity_b)
    recalls, curves = {}, {}
    top: dict[str, NDArray[np.int32]] = {}
    for each, result in results.items():
        outcome = Outcome(board.folder.ranking(result), hidden, weights)
        recalls[each] = breakdowns.recall_by_bin(outcome, bins, k)
        if len((curve := breakdowns.threshold_curve(outcome)).thresholds):
            curves[each] = curve
        if len(top) < _LEARNERS_IN_EXAMPLES:
            top[each.variant] = outcome.ranking.labels[:, :k].copy()
    where = level_phrase(first.reveal)
    yield Heading(f"Head and tail labels, {where}")
    yield charts.by_frequency(f"{name}-frequency", bins, recalls, k)
    if curves:
        yield Heading(f"Tagging by a score threshold, {where}")
        yield charts.by_threshold(f"{name}-thresholds", curves)
        yield _threshold_table(curves)
    yield Heading(f"Example rows, {where}")
    yield Paragraph(f"Drawn by lot, with the masks of seed {first.seed}. A tick marks a right label.", is_aside=True)
    yield from breakdowns.examples(dataset, revealed, hidden, top)


def _threshold_table(curves: Mapping[Series, Curve]) -> Table:
    safe = f"Most recall at {_SAFE_PRECISION:.0%} precision"
    columns = [Column(heading, "Best F1") for heading in ("Threshold", "Precision", "Recall", "F1")]
    columns += [Column(heading, safe) for heading in ("Threshold", "Recall")]
    rows = []
    for each, curve in curves.items():
        best = curve.f1.argmax()
        texts = [f"{curve.thresholds[best]:.4g}"]
        texts += [percent(values[best]) for values in (curve.precision, curve.recall, curve.f1)]
        precise = (curve.precision >= _SAFE_PRECISION).nonzero()[0]
        if len(precise):
            texts += [f"{curve.thresholds[precise[-1]]:.4g}", percent(curve.recall[precise[-1]])]
        else:
            texts += ["not reached", ""]
        rows.append(Row(each.label, [Cell(text) for text in texts], each.variant))
    note = "These thresholds were chosen on the test rows, so expect a little less from them on new rows."
    return Table("Thresholds", columns, rows, [note])
