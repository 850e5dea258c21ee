"""A cell is text, or a list of texts. Texts that look the same are normalised to be equal."""

import datetime
import math
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

Cell = str | list[str]

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff\ud800-\udfff]")
_TYPOGRAPHIC = {"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "-", "…": "..."}
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
# Where an object stands for a label, as in the APIs of issue trackers, the key that holds its name.
_NAME_KEYS = ("name", "label", "title", "term", "value", "id")


def as_cell(value: Any) -> Cell:
    """A value of JSON, Parquet, a workbook or a DataFrame as it would be typed in a CSV file."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, np.ndarray | np.generic):
        return as_cell(value.tolist())
    if isinstance(value, set | frozenset):
        return sorted(as_list(as_cell(list(value))))
    if isinstance(value, list | tuple):
        return [text for item in value for text in as_list(as_cell(item))]
    if isinstance(value, dict):
        return as_cell(next((value[key] for key in _NAME_KEYS if key in value), list(value.values())))
    if isinstance(value, float | Decimal):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def as_list(cell: Cell) -> list[str]:
    return cell if isinstance(cell, list) else [cell] if cell.strip() else []


def clean_text(text: str) -> str:
    """Each step runs only where a quick test shows the need, since this sees every character of a data set."""
    is_plain = text.isprintable()  # so it has no invisible character, and no white space but the space
    if not is_plain:
        text = _INVISIBLE.sub("", _COLOUR_CODE.sub("", text))
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
        for typographic, plain in _TYPOGRAPHIC.items():
            text = text.replace(typographic, plain)
    return text.strip() if is_plain and "  " not in text else " ".join(text.split())


def clean_label(text: str) -> str:
    return clean_text(narrow(text))


def clean_identifier(text: str) -> str:
    """pandas writes whole numbers like 12.0 when their column has a gap."""
    return re.sub(r"^(\d+)\.0$", r"\1", clean_label(text))


def narrow(text: str) -> str:
    """With ASCII in the place of the full-width letters and commas that East Asian keyboards type."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


@lru_cache(2**16)
def normal_name(name: str) -> str:
    """A column's name as words in lower case: `issueTitle` and `Issue title ` are both "issue title"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=[0-9])", " ", clean_label(name).replace("(s)", "s"))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold())) or name
