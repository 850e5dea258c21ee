"""Which metrics a report shows. A key is a metric at a k, such as "PSP@5"."""

from collections import defaultdict
from collections.abc import Iterable

from xbench.results.record import Result
from xbench.scoring import DEFAULT_KS, DEFAULT_METRICS

HEADLINE = ("P@1", "PSP@5")


def recorded_keys(results: Iterable[Result]) -> list[str]:
    """Every metric that some result has, each at its ks in ascending order."""
    keys = dict.fromkeys(key for result in results for key in result.metrics)
    return [key for family in families(keys).values() for key in family]


def leading_keys(results: Iterable[Result]) -> list[str]:
    """The headline metrics where the results have the default ones. Any other set was asked for, and stays whole."""
    keys = recorded_keys(results)
    return list(HEADLINE) if set(keys) == {f"{name}@{k}" for name in DEFAULT_METRICS for k in DEFAULT_KS} else keys


def families(keys: Iterable[str]) -> dict[str, list[str]]:
    """The keys by their metric's name, as in {"P": ["P@1", "P@5"]}."""
    by_name = defaultdict(list)
    for key in keys:
        by_name[key.rpartition("@")[0]].append(key)
    return {name: sorted(family, key=k_of) for name, family in by_name.items()}


def k_of(key: str) -> int:
    return int(key.rpartition("@")[2])
