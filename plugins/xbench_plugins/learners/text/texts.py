"""The texts that stand for rows and labels."""

from collections.abc import Sequence

import xbench


def row_texts(rows: xbench.Rows) -> Sequence[str]:
    if rows.texts is None:
        raise xbench.InputError("this learner reads texts, and the rows have only features; give their texts")
    return rows.texts


def label_texts(space: xbench.LabelSpace) -> list[str] | None:
    """Return a text for each label, or None if the labels have only numbers.

    It is the label's own text, after its name where that adds words. A name with a digit is probably an identifier, so
    it is used only where there is no text.
    """
    blank = [""] * space.size
    joined = [_join(name, text) for name, text in zip(space.names or blank, space.texts or blank, strict=True)]
    return joined if any(letter.isalpha() for text in joined for letter in text) else None


def require_label_texts(space: xbench.LabelSpace) -> list[str]:
    texts = label_texts(space)
    if texts is None:
        raise xbench.Unsupported("it needs labels with texts or names; give them with --label-file")
    return texts


def _join(name: str, text: str) -> str:
    name = name.replace("_", " ")
    if not text.strip():
        return name
    if name.casefold() in text.casefold() or any(letter.isdigit() for letter in name):
        return text
    return f"{name}. {text}"
