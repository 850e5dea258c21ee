"""`warmtree` beside the authors' SwiftXML, like with like, and beside the best cold-start peers."""

import pandas as pd

from benchmarks.common import DATASETS, PEERS, Bench, beside, show

# Each variant, the peer that it must beat, and at which levels.
COMPARISONS = [
    ("warmtree", "swiftxml-inductive", [40, 80]),
    ("warmtree:transductive=true", "swiftxml", [40, 80]),
    ("warmtree", "pfastrexml", [0]),
    ("warmtree:propensity_exponent=0", "omikuji", [0]),
]


def against_swiftxml(bench: Bench) -> None:
    rows, leads, costs = [], [], []
    for name in DATASETS:
        runs = {}
        for variant in dict.fromkeys(variant for variant, _, _ in COMPARISONS):
            levels = [level for each, _, levels in COMPARISONS if each == variant for level in levels]
            runs[variant] = bench.run(bench.path(name), variant, levels).set_index("reveal")
        for variant, peer, levels in COMPARISONS:
            for level in levels:
                ours, theirs = runs[variant].loc[level], PEERS.loc[name, peer, level]
                pair = {"variant": variant, "against": peer}
                figures = {key: beside(ours[key], theirs[key]) for key in ("P@1", "PSP@5")}
                rows.append({**pair, "data set": name, "revealed": level, **figures})
                leads.append(pair | {f"mean lead, {key}": 100 * ours[key] - theirs[key] for key in figures})
        fastest = min(PEERS.loc[name, peer].fit_cpu_seconds.min() for peer in ("swiftxml", "swiftxml-inductive"))
        costs.append(
            {
                "data set": name,
                "warmtree, fit CPU s": runs["warmtree"].fit_cpu_seconds.max(),
                "transductive, fit CPU s": runs["warmtree:transductive=true"].fit_cpu_seconds.max(),
                "the authors' quickest SwiftXML fit, carried here": fastest * bench.time_ratio(name),
            }
        )
    show(sorted(rows, key=lambda row: row["against"], reverse=True))
    show(pd.DataFrame(leads).groupby(["variant", "against"], sort=False).mean().reset_index().to_dict("records"))
    show(costs)
