"""WarmTree on TIB-SID's subject indexing: beside the published record, and what each of its parts gives."""

from collections.abc import Callable
from functools import cache

import numpy as np

import xbench
from benchmarks.common import THREADS, Bench, show
from xbench import protocol, scoring
from xbench_plugins.kernels.threads import map_ranges, one_blas_thread
from xbench_plugins.learners.warmtree.candidate_sources import (
    Frequencies,
    Neighbours,
    Partners,
    Profiles,
    QueryBatch,
    Similarities,
    Source,
    TreeSource,
)
from xbench_plugins.learners.warmtree.candidates import Candidates, gather
from xbench_plugins.learners.warmtree.learner import WarmTree
from xbench_plugins.learners.warmtree.local_ridge import LocalRidge
from xbench_plugins.learners.warmtree.names import NameMatches
from xbench_plugins.learners.warmtree.reranker import fit_reranker
from xbench_plugins.learners.warmtree.term_matches import TermMatches
from xbench_plugins.learners.warmtree.training_data import sampled_examples
from xbench_plugins.learners.warmtree.votes import best_first, entries

# From evaluation/results/Quantitative Evaluation.xlsx of sciknoworg/tib-sid, at 9e6f2eacf.
BEST_PUBLISHED = {"nDCG@5": 60.20, "P@5": 29.05, "R@5": 62.36, "nDCG@10": 63.91, "nDCG@20": 66.5}
PARTS: dict[str, Callable[[Source], bool]] = {
    "the text tree and frequency": lambda source: isinstance(source, Frequencies | TreeSource),
    "+ neighbours, label texts and co-occurrence": lambda source: isinstance(source, Neighbours | Profiles | Partners),
    "+ names found in the row": lambda source: isinstance(source, NameMatches),
    "+ the terms of the labels' texts": lambda source: isinstance(source, TermMatches),
    "+ the dual encoder": lambda source: isinstance(source, Similarities),
    "+ the local ridge": lambda source: isinstance(source, LocalRidge),
}
_PART_ROWS = 4000


def against_the_record(bench: Bench) -> None:
    dataset, learner = _fitted(bench.path("tib-sid"))
    show_record(dataset, learner)


def by_part(bench: Bench) -> None:
    dataset, learner = _fitted(bench.path("tib-sid"))
    show_parts(dataset, learner)


def show_record(dataset: xbench.Dataset, learner: WarmTree) -> None:
    """The strict figure leaves the labels with no training row out of the ranking, and still counts them as true."""
    trial = protocol.trial(dataset, 0, 0)
    ranking = protocol.rank_in_batches(learner.rank, trial.queries, trial.removed, learner.candidates, "warmtree")
    is_seen = dataset.train.labels.sum(axis=0) > 0
    strict = xbench.Ranking(*best_first(np.where(is_seen[ranking.labels], ranking.labels, -1), ranking.scores, 20))
    rows = [{"ranking": "the best published system", **{key: f"{value:.2f}" for key, value in BEST_PUBLISHED.items()}}]
    for name, found in (("warmtree", ranking.top(20)), ("warmtree, strict", strict)):
        outcome = xbench.Outcome(found, trial.truth, dataset.label_space.inverse_propensities)
        values = scoring.score(outcome, list(BEST_PUBLISHED))
        rows.append({"ranking": name, **{key: f"{100 * value:.2f}" for key, value in values.items()}})
        rows[-1]["nDCG@5"] += f" ± {100 * _half_interval(outcome):.2f}"
    show(rows)


def show_parts(dataset: xbench.Dataset, learner: WarmTree) -> None:
    """Cold start. For each line a new network learns on some validation rows, and is scored on as many others."""
    random = np.random.default_rng(0)
    chosen = random.permutation(len(dataset.validation))
    taught, scored = (dataset.validation.take(chosen[start : start + _PART_ROWS]) for start in (0, _PART_ROWS))

    def candidates(sources: list[Source], rows: xbench.Rows) -> tuple[Candidates, np.ndarray]:
        view = learner.scaling_.view(rows, learner.reader_)
        cold = view.with_labels(view.labels._replace(starts=np.zeros_like(view.labels.starts)))

        def block(start: int, stop: int) -> Candidates:
            return gather(sources, QueryBatch(cold.take(slice(start, stop)), learner.candidates))

        found = Candidates(*map(np.concatenate, zip(*map_ranges(block, len(rows), learner.n_jobs), strict=True)))
        return found, entries(view.labels, found.labels)

    def ndcg(found: Candidates, shares: np.ndarray) -> str:
        ranking = xbench.Ranking(*best_first(found.labels, shares * learner.boosts_[found.labels], 5))
        outcome = xbench.Outcome(ranking, scored.labels, dataset.label_space.inverse_propensities)
        return f"{100 * scoring.score(outcome, ['nDCG@5'])['nDCG@5']:.1f}"

    rows, tests = [], []
    for name, belongs in PARTS.items():
        tests.append(belongs)
        sources = [source for source in learner.sources_ if any(test(source) for test in tests)]
        examples = sampled_examples(*candidates(sources, taught), random)
        with one_blas_thread():
            network = fit_reranker(examples, learner.passes, random, lambda *_, **__: None)
        found, _ = candidates(sources, scored)
        shares = network.predict(found.evidence.transpose(0, 2, 1), found.prior).shares
        pooled, learnt = ndcg(found, np.exp(found.prior)), ndcg(found, shares)
        rows.append({"sources": name, "nDCG@5, pooled ranks": pooled, "nDCG@5, with the network": learnt})
    show(rows)


@cache
def _fitted(path: object) -> tuple[xbench.Dataset, WarmTree]:
    dataset = xbench.load_dataset(path)
    return dataset, WarmTree(n_jobs=THREADS).fit(xbench.Task.of(dataset))


def _half_interval(outcome: xbench.Outcome) -> float:
    """Half the 95% interval of nDCG@5, with test rows as the sampling unit."""
    discounts = 1 / np.log2(np.arange(2, 7))
    gains = outcome.hits[:, :5] @ discounts / discounts.cumsum()[np.diff(outcome.truth.indptr).clip(1, 5) - 1]
    return 1.96 * gains.std(ddof=1) / np.sqrt(len(gains))
