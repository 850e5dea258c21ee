"""The largest data set that the formats read. Amazon-3M and Wikipedia-500K lie far below each limit."""

import xbench

LIMITS = {"rows": 100_000_000, "features": 100_000_000, "labels": 20_000_000, "non-zeros": 2**31 - 1}


def check_limit(count: int, what: str, where: object) -> None:
    if count > LIMITS[what]:
        raise xbench.InputError(
            f"{where}: {count} {what} are past the limit of {LIMITS[what]:,}; correct the file, or use part of it"
        )
