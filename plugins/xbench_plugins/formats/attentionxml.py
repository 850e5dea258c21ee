"""AttentionXML's layout: a file of texts and a file of labels for each split."""

from pathlib import Path

import xbench
from xbench_plugins.formats.common import splitting
from xbench_plugins.formats.common.file_names import FolderFormat, matching, require
from xbench_plugins.formats.common.label_matrix import label_matrix, names_in, text_rows
from xbench_plugins.formats.common.text import read_exact_lines, read_lines
from xbench_plugins.formats.sidecars import assemble
from xbench_plugins.formats.sidecars.labels import named_space


class AttentionXml(FolderFormat):
    """AttentionXML's texts, one a line, and its label names, with spaces between."""

    understands = (*assemble.OPTIONS, "split", "label_separator")

    def detect(self, path: Path) -> bool:
        return bool(matching(path, r"train_labels\.txt") and matching(path, r"(train|test)(_raw)?_texts\.txt"))

    def read(self, path: Path, options: xbench.ReadOptions) -> xbench.Dataset:
        sides = [_read_split(path, side, options) for side in ("train", "test")]
        names = names_in(row for _, labels in sides for row in labels)
        rows = [text_rows(texts, label_matrix(labels, names)) for texts, labels in sides]
        space = named_space(path, options, names)
        return assemble.assemble(path, options, splitting.train_test_rows(rows, options, path), space)


def _read_split(folder: Path, side: str, options: xbench.ReadOptions) -> tuple[list[str], list[list[str]]]:
    text_file = require(folder, f"{side}_raw_texts.txt", rf"{side}_texts\.txt")
    label_file = require(folder, f"{side}_labels.txt")
    texts, lines = read_lines(text_file, options.encoding), read_lines(label_file, options.encoding)
    # A blank line at the end of one file is a row only if the other file has something for it.
    count = max(map(_filled_length, (texts, lines)))
    if min(len(texts), len(lines)) < count:
        read_exact_lines(_filled_length(texts), f"texts in {text_file.name}", label_file, options.encoding)
    pieces = (line.split(options.label_separator or None) for line in lines[:count])
    return texts[:count], [[name.strip() for name in row if name.strip()] for row in pieces]


def _filled_length(lines: list[str]) -> int:
    return next((count for count in range(len(lines), 0, -1) if lines[count - 1].strip()), 0)
