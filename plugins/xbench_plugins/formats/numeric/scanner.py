"""The kernel that turns lines of `l1,l2 f:v f:v` into arrays, in one pass over their bytes.

The text ends with a line feed, which stops every loop, so none tests for the end. Positions are unsigned, which
spares each byte Numba's test for a negative index.
"""

from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from xbench_plugins.kernels.jit import kernel

Bytes = NDArray[np.uint8]

OK, BAD_LABEL, LABEL_RANGE, BAD_PAIR, FEATURE_RANGE, BAD_VALUE = range(6)
# What the scanner notes of each row: its line, where that starts, where its labels end in the text, and the running
# counts of labels and of features.
LINE, START, LABELS_END, LABELS, FEATURES = range(5)

_NEWLINE, _SPACE, _HASH, _COMMA, _COLON, _POINT, _PLUS, _MINUS, _ZERO, _NINE, _E, _Q, _I, _D = b"\n #,:.+-09eqid"
# Sets of bytes, as the bits of a number.
_SPACES, _TOKEN_ENDS = (sum(1 << byte for byte in members) for members in (b" \t\r", b" \t\r\n#"))
_ONE = uint64(1)
_SATURATED = 10**17
_POWERS = 10.0 ** np.arange(309)
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


@kernel
def scan(
    text: Bytes,
    label_limit: int,
    feature_limit: int,
    named: bool,
    rows: NDArray[np.int64],
    labels: NDArray[np.int32],
    features: NDArray[np.int32],
    values: NDArray[np.float32],
) -> tuple[int, int, Any]:
    """Fill the arrays; return a status, the number of rows, and the position of the invalid token.

    Every line but a comment is a row. `named` labels are skipped, for the caller to read.
    """
    at, line, row, label_count, count = uint64(0), 0, 0, 0, uint64(0)
    while at < uint64(len(text)):
        start = at
        at = _skip_spaces(text, at)
        is_comment = text[at] == _HASH
        labels_end = _end_of_labels(text, at)
        while not named and at < labels_end:
            label, stop = _integer(text, at)
            after = _skip_spaces(text, stop)
            if stop == at or (after < labels_end and text[after] != _COMMA):
                return BAD_LABEL, row, np.int64(at if after == stop else after)
            if label >= label_limit:
                return LABEL_RANGE, row, np.int64(at)
            labels[label_count] = label
            label_count += 1
            at = _skip_spaces(text, after + _ONE) if after < labels_end else after
        at = _skip_query_id(text, labels_end)
        while text[at] != _NEWLINE and text[at] != _HASH:
            feature, stop = _integer(text, at)
            if stop == at or text[stop] != _COLON:
                return BAD_PAIR, row, np.int64(at)
            if feature >= feature_limit:
                return FEATURE_RANGE, row, np.int64(at)
            value, stop = _decimal(text, stop + _ONE)
            if not (abs(value) < _FLOAT32_OVERFLOW and _ends_token(text[stop])):
                return BAD_VALUE, row, np.int64(at)
            features[count], values[count] = feature, value
            count += _ONE
            at = _skip_spaces(text, stop)
        while text[at] != _NEWLINE:
            at += _ONE
        if not is_comment:
            rows[row, LINE], rows[row, START], rows[row, LABELS_END] = line, start, labels_end
            rows[row, LABELS], rows[row, FEATURES] = label_count, count
            row += 1
        at += _ONE
        line += 1
    return OK, row, 0


@kernel
def _is_space(byte: int) -> bool:
    return byte <= _SPACE and (_SPACES >> byte) & 1 != 0


@kernel
def _ends_token(byte: int) -> bool:
    return byte <= _HASH and (_TOKEN_ENDS >> byte) & 1 != 0


@kernel
def _skip_spaces(text: Bytes, at: uint64) -> uint64:
    while _is_space(text[at]):
        at += _ONE
    return at


@kernel
def _end_of_labels(text: Bytes, at: uint64) -> uint64:
    """Where the first token with a colon starts, or else a comment or the line's end. `c#` starts no comment."""
    token = at
    while text[at] != _NEWLINE and not (at == token and text[at] == _HASH):
        if text[at] == _COLON:
            return token
        if _is_space(text[at]):
            token = at + _ONE
        at += _ONE
    return at


@kernel
def _skip_query_id(text: Bytes, at: uint64) -> uint64:
    if text[at] == _Q and text[at + _ONE] == _I and text[at + uint64(2)] == _D and text[at + uint64(3)] == _COLON:
        while not _ends_token(text[at]):
            at += _ONE
    return _skip_spaces(text, at)


@kernel
def _integer(text: Bytes, at: uint64) -> tuple[int, uint64]:
    """The digits at a position, and where they end. A huge number stays huge, and never overflows."""
    number = 0
    while _ZERO <= text[at] <= _NINE:
        number = min(number * 10 + (text[at] - _ZERO), _SATURATED)
        at += _ONE
    return number, at


@kernel
def _decimal(text: Bytes, at: uint64) -> tuple[float, uint64]:
    """The number at a position, or NaN, and where it ends. Digits past the 17th cannot change a float32."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    at += uint64(text[at] == _MINUS or text[at] == _PLUS)
    mantissa, exponent, digits, past_point = 0, 0, 0, 0
    while _ZERO <= text[at] <= _NINE or (text[at] == _POINT and not past_point):
        if text[at] == _POINT:
            past_point = 1
        elif mantissa < _SATURATED:
            mantissa, exponent, digits = mantissa * 10 + (text[at] - _ZERO), exponent - past_point, digits + 1
        else:
            exponent += 1 - past_point
        at += _ONE
    if text[at] | 0x20 == _E:
        at += _ONE
        direction = -1 if text[at] == _MINUS else 1
        at += uint64(text[at] == _MINUS or text[at] == _PLUS)
        power, stop = _integer(text, at)
        exponent, digits, at = exponent + direction * power, digits if stop > at else 0, stop
    scale = _POWERS[min(abs(exponent), 308)]
    return sign * (mantissa / scale if exponent < 0 else mantissa * scale) if digits else np.nan, at
