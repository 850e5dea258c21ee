"""Our learners with their defaults, beside the authors' programs, `implicit` and the published figures."""

from statistics import geometric_mean, median

import numpy as np
import pandas as pd

from benchmarks.common import DATASETS, PEERS, Bench, beside, median_seconds, show
from xbench_plugins.kernels.threads import map_threads

AS_THE_CPP = {"pdsparse": "pdsparse:l1=0.1,passes=50"}
WRMF_IN_THE_SUPPLEMENT = {20: 22.71, 40: 28.77, 60: 27.80, 80: 22.11}
PAIRS = {"label-tree": 7, "pfastrexml": 5, "swiftxml": 5, "wrmf": 15, "sleec-lite": 15}
SLEEC_IN_THE_REPOSITORY = {"bibtex": 65.08, "delicious": 67.59}


def against_the_authors(bench: Bench, learners: tuple[str, ...] = ("pfastrexml", "swiftxml", "pdsparse")) -> list[dict]:
    """Accuracy and cost from the same fits. A speed-up is the C++'s CPU time, carried to this machine, over ours."""
    accuracy, costs = [], []
    for name in bench.chosen(DATASETS):
        time_ratio = bench.time_ratio(name)
        for learner in learners:
            theirs = PEERS.loc[name, learner]
            ours = bench.run(bench.path(name), AS_THE_CPP.get(learner, learner), theirs.index).set_index("reveal")
            for level in theirs.index:
                figures = {key: beside(ours[key][level], theirs[key][level]) for key in ("P@1", "PSP@5")}
                accuracy.append({"data set": name, "learner": learner, "revealed": level, **figures})
            costs.append(
                {
                    "data set": name,
                    "learner": learner,
                    "fit CPU s": ours.fit_cpu_seconds.mean(),
                    "fit wall s": ours.fit_seconds.mean(),
                    "fit speed-up": time_ratio * theirs.fit_cpu_seconds.mean() / ours.fit_cpu_seconds.mean(),
                    "rank CPU s": ours.rank_cpu_seconds.mean(),
                    "rank wall s": ours.rank_seconds.mean(),
                    "rank speed-up": time_ratio * theirs.rank_cpu_seconds.mean() / ours.rank_cpu_seconds.mean(),
                    "peak MB": ours.peak_memory_bytes.max() / 1e6,
                    "model MB": ours.model_bytes.max() / 1e6,
                }
            )
    show(accuracy)
    show(costs)
    _show_means(costs)
    return costs


def against_implicit(bench: Bench) -> None:
    """Wall time in the same run, as the median of three, with the same factors and iterations."""
    learners = {name: f"{name}:factors=100,iterations=15" for name in ("wrmf", "implicit")}
    rows = []
    for name in DATASETS:
        runs = pd.concat(bench.run(bench.path(name), learners, [40], out=bench.scratch / "als") for _ in range(3))
        medians = runs.groupby("variant")[["P@1", "fit_seconds", "rank_seconds"]].median()
        ours, theirs = medians.loc["wrmf"], medians.loc["implicit"]
        rows.append(
            {
                "data set": name,
                "learner": "wrmf",
                "P@1 at 40%": beside(ours["P@1"], 100 * theirs["P@1"]),
                "fit s": ours.fit_seconds,
                "fit speed-up": theirs.fit_seconds / ours.fit_seconds,
                "rank s": ours.rank_seconds,
                "rank speed-up": theirs.rank_seconds / ours.rank_seconds,
            }
        )
    show(rows)
    _show_means(rows)


def against_published(bench: Bench) -> None:
    cases = [("sleec-lite", name, {0: figure}) for name, figure in SLEEC_IN_THE_REPOSITORY.items()]
    cases += [("wrmf", "eurlex-4k-labels", WRMF_IN_THE_SUPPLEMENT)]
    cases += [("fastxml", name, {0: PEERS["P@1"][name, "fastxml", 0]}) for name in SLEEC_IN_THE_REPOSITORY]
    rows = []
    for learner, name, figures in cases:
        ours = bench.run(bench.path(name), learner, figures).set_index("reveal")["P@1"]
        rows += [
            {"data set": name, "learner": learner, "revealed": level, "P@1": beside(ours[level], figure)}
            for level, figure in figures.items()
        ]
    show(rows)


def two_threads(bench: Bench) -> None:
    """Wall time on one thread over that on two, on citeulike-tags.

    A shared machine's speed drifts within a minute, so the runs come in pairs, back to back. Short fits get more pairs.
    """

    def gains(learner: str) -> dict[str, float]:
        one, two = (
            bench.run(bench.path("citeulike-tags"), [learner], [40], threads=count, out=bench.scratch / "threads")
            for count in (1, 2)
        )
        return {
            "fit": one.fit_seconds.item() / two.fit_seconds.item(),
            "cores busy in the fit": two.fit_cpu_seconds.item() / two.fit_seconds.item(),
            "rank": one.rank_seconds.item() / two.rank_seconds.item(),
        }

    rows = []
    for learner in bench.chosen_learners(PAIRS):
        pairs = PAIRS[learner]
        found = pd.DataFrame(gains(learner) for _ in range(pairs))
        spreads = {name: f"{each.median():.2f} ({each.min():.2f} to {each.max():.2f})" for name, each in found.items()}
        rows.append({"learner": learner, "pairs": pairs, **spreads})
    show(rows)
    print(f"\nIndependent matrix products, which show what this machine allows, gain {_gain_on_products():.2f}.")


def _gain_on_products() -> float:
    matrix = np.ones((500, 500), np.float32)

    def seconds(threads: int) -> float:
        return median_seconds(lambda: map_threads(lambda _: (matrix @ matrix)[0, 0], range(200), threads), 1)

    return median(seconds(1) / seconds(2) for _ in range(9))


def _show_means(rows: list[dict]) -> None:
    means = pd.DataFrame(rows).groupby("learner", sort=False)[["fit speed-up", "rank speed-up"]].agg(geometric_mean)
    show(means.add_suffix(", geometric mean").reset_index().to_dict("records"))
