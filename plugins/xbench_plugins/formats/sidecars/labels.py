"""The labels' names and descriptions: lines of `name<TAB>text`, the Repository's raw records, or a table."""

import logging
from collections.abc import Sequence
from pathlib import Path

import xbench
from xbench_plugins.formats.common.file_names import find, plain_name, suffix
from xbench_plugins.formats.common.raw_records import read_raw
from xbench_plugins.formats.common.text import listed, read_exact_lines, read_lines
from xbench_plugins.formats.table_io import roles
from xbench_plugins.formats.table_io.cells import clean_label, clean_text
from xbench_plugins.formats.table_io.reading import SUFFIXES, read_table

log = logging.getLogger(__name__)

NAMES = (
    r"labels\.txt",
    r"output-items\.txt",
    r"lbl\.jsonl?",
    r"(labels|label[_-]?(names|descriptions|texts))\.(csv|tsv|jsonl|parquet|xlsx)",
    r"yf\.txt",
)
TEXTS = r"y\.txt"


def label_file(path: Path, options: xbench.ReadOptions) -> Path | None:
    return options.label_file or find(path, *NAMES)


def label_count(path: Path, options: xbench.ReadOptions) -> int | None:
    """How many labels the folder's files describe, for a layout whose rows do not say."""
    file = label_file(path, options) or find(path, TEXTS)
    return len(_entries(file, options, None)[0]) if file else None


def numbered_space(path: Path, options: xbench.ReadOptions, size: int) -> xbench.LabelSpace:
    """For rows whose labels are numbers: entry n of a file describes label n."""
    file = label_file(path, options)
    names, texts = _entries(file, options, size) if file else (None, [])
    if file := find(path, TEXTS):
        texts = read_exact_lines(size, "labels", file, options.encoding)
    return xbench.LabelSpace(size, names=names, texts=texts if any(texts) else None)


def named_space(path: Path, options: xbench.ReadOptions, names: Sequence[str]) -> xbench.LabelSpace:
    """For rows whose labels are names: a file describes those that it names, or else those that it numbers."""
    file = label_file(path, options)
    if file is None:
        return xbench.LabelSpace(len(names), names=names)
    keys, texts = _entries(file, options, None, names)
    described = dict(zip(map(clean_label, keys), texts, strict=True))
    if described.keys().isdisjoint(names):
        described = {
            str(number): f"{key} {text}".strip() for number, (key, text) in enumerate(zip(keys, texts, strict=True))
        }
    missing = [name for name in names if name not in described]
    if len(missing) == len(names):
        raise xbench.InputError(f"{file} names none of the labels, such as {listed(names[:3])}; use the same spelling")
    if missing:
        log.warning("%s does not describe these labels: %s", file, listed(missing, 3))
    texts = [described.get(name, "") for name in names]
    return xbench.LabelSpace(len(names), names=names, texts=texts if any(texts) else None)


def _entries(
    file: Path, options: xbench.ReadOptions, size: int | None, known: Sequence[str] = ()
) -> tuple[list[str], list[str]]:
    """Each entry's name and text."""
    if plain_name(file).startswith("lbl.json"):
        records = list(read_raw(file, options.encoding))
        names, texts = [record.title or record.uid for record in records], [record.text for record in records]
    elif suffix(file) in SUFFIXES:
        names, texts = _from_table(file, options, known)
    else:
        lines = read_lines(file, options.encoding)
        while len(lines) > (size or 0) and not lines[-1].strip():
            lines.pop()
        parts = [line.partition("\t") for line in lines]
        names, texts = [part[0].strip() for part in parts], [part[2].strip() for part in parts]
    if size is not None and len(names) != size:
        raise xbench.InputError(f"{file} names {len(names):,} labels but there are {size:,}; name each once, in order")
    return names, texts


def _from_table(file: Path, options: xbench.ReadOptions, known: Sequence[str]) -> tuple[list[str], list[str]]:
    table = read_table(file, xbench.ReadOptions(encoding=options.encoding))
    columns = {name: table.strings(name) for name in table.columns}
    wordy = [name for name, values in columns.items() if roles.holds_words(values)]
    wanted = set(known)
    key = max(columns, key=lambda name: (len(wanted.intersection(map(clean_label, columns[name]))), name in wordy))
    described = [columns[name] for name in wordy if name != key] or [[""] * len(table)]
    return [name.strip() for name in columns[key]], [clean_text(" ".join(row)) for row in zip(*described, strict=True)]
