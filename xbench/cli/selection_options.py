"""The options that `report` and `compare` share for selecting results and metrics."""

from typing import TYPE_CHECKING, Annotated

import typer

from xbench.errors import InputError

if TYPE_CHECKING:
    from xbench.report.analysis.selection import Selection

Datasets = Annotated[
    list[str] | None,
    typer.Option("-d", "--dataset", metavar="NAME", help="Only this data set, by name or fingerprint. Repeatable."),
]
Learners = Annotated[
    list[str] | None, typer.Option("-l", "--learner", metavar="NAME", help="Only this learner or variant. Repeatable.")
]
Metrics = Annotated[
    list[str] | None,
    typer.Option("--metrics", metavar="P,R@10", help="Metrics to show. New ones are scored from the stored rankings."),
]
Ks = Annotated[list[str] | None, typer.Option("-k", metavar="1,3,5", help="The ks to show each metric at.")]


def selection(
    datasets: Datasets, learners: Learners, metrics: Metrics, ks: Ks, rank_by: str | None = None
) -> "Selection":
    """Turn the options into a `Selection`.

    Raises:
        InputError: If a k is not a whole number.
    """
    from xbench.report.analysis.selection import Selection

    for k in _items(ks):
        if not (k.isdecimal() and len(k) < 10):
            raise InputError(f"-k takes whole numbers, as in -k 1,3,5, not '{k}'")
    return Selection(datasets or (), learners or (), _items(metrics), [int(k) for k in _items(ks)], rank_by=rank_by)


def _items(lists: list[str] | None) -> list[str]:
    return [item.strip() for text in lists or () for item in text.split(",") if item.strip()]
