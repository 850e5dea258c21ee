"""The largest data set that the formats read. Amazon-3M and Wikipedia-500K lie far below each limit."""

import xbench

LIMITS = {"rows": 100_000_000, "features": 100_000_000, "labels": 20_000_000, "non-zeros": 2**31 - 1}


def check_limit(count: int, what: str, where: object) -> None:
    if count > LIMITS[what]:
        raise xbench.InputError(
            f"{where}: {count} {what} are past the limit of {LIMITS[what]:,}; mend the file, or use a part of the data"
        )


def check_expansion(unpacked_bytes: int, packed_bytes: int, where: object) -> None:
    """For formats with compression of their own, the rule that `Format.open` applies to gzip."""
    if unpacked_bytes > max(2**27, 250 * packed_bytes):
        raise xbench.InputError(f"{where} expands past the limit of 250 times its size; save it uncompressed")
