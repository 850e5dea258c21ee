"""A cell is text, or a list of texts. Texts that look the same are normalised to be equal."""

import datetime
import math
import re
import unicodedata
from decimal import Decimal
from typing import Any

Cell = str | list[str]

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff\ud800-\udfff]")
_TYPOGRAPHIC = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "-", "…": "..."})
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
# Where an object stands for a label, as in the APIs of issue trackers, the key that holds its name.
_NAME_KEYS = ("name", "label", "title", "term", "value", "id")


def as_cell(value: Any) -> Cell:
    """A value of JSON, Parquet or a workbook as it would be typed in a CSV file."""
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
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", _COLOUR_CODE.sub("", text))).translate(_TYPOGRAPHIC)
    return " ".join(text.split())


def clean_label(text: str) -> str:
    return clean_text(narrow(text))


def narrow(text: str) -> str:
    """With ASCII in the place of the full-width letters and commas that East Asian keyboards type."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def normal_name(name: str) -> str:
    """A column's name as words in lower case: `issueTitle` and `Issue title ` are both "issue title"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=[0-9])", " ", clean_label(name).replace("(s)", "s"))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold())) or name
