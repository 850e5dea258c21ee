"""The built-in metrics. h marks a hit, q is a label's inverse propensity, and d = 1 / log2(rank + 1)."""

import xbench

_METRICS = {
    "P": "plain:Precision",
    "R": "plain:Recall",
    "nDCG": "plain:NDCG",
    "PSP": "propensity_scored:Precision",
    "PSR": "propensity_scored:Recall",
    "PSnDCG": "propensity_scored:NDCG",
    "PSnDCG-matlab": "propensity_scored:MatlabNDCG",
    "coverage": "by_label:Coverage",
    "macro-F1": "by_label:MacroF1",
}


@xbench.hookimpl
def xbench_metrics() -> dict[str, str]:
    return {name: f"{__name__}.{target}" for name, target in _METRICS.items()}
