"""The Extreme Classification Repository's raw texts: trn.json, tst.json and lbl.json."""

from pathlib import Path

import xbench
from xbench_plugins.formats.common import splitting
from xbench_plugins.formats.common.file_names import FolderFormat, matching, require
from xbench_plugins.formats.common.label_matrix import matrix_of, text_rows
from xbench_plugins.formats.common.limits import LIMITS
from xbench_plugins.formats.common.raw_records import RawRecord, read_raw
from xbench_plugins.formats.common.text import first_lines, quoted
from xbench_plugins.formats.sidecars import assemble
from xbench_plugins.formats.sidecars.labels import label_count


class RepositoryRaw(FolderFormat):
    """The Repository's raw JSON lines, with `uid`, `title`, `content` and `target_ind`."""

    understands = (*assemble.OPTIONS, "split")

    def detect(self, path: Path) -> bool:
        start = "".join(line for file in matching(path, r"trn\.jsonl?") for line in first_lines(file))
        return '"target_ind"' in start or ('"uid"' in start and '"content"' in start)

    def read(self, path: Path, options: xbench.ReadOptions) -> xbench.Dataset:
        count = label_count(path, options)
        texts, labels = [], []
        for side in ("trn", "tst"):
            file = require(path, f"{side}.json", rf"{side}\.jsonl")
            records = list(read_raw(file, options.encoding))
            texts.append([record.text for record in records])
            labels.append([_labels(record, file, count or LIMITS["labels"]) for record in records])
        size = count or 1 + max((label for rows in labels for row in rows for label in row), default=-1)
        sides = [text_rows(side, matrix_of(rows, size)) for side, rows in zip(texts, labels, strict=True)]
        return assemble.assemble(path, options, splitting.train_test_rows(sides, options, path))


def _labels(record: RawRecord, file: Path, limit: int) -> list[int]:
    where = f"{file}, line {record.line}"
    if not isinstance(record.labels, list):
        raise xbench.InputError(f"{where}: there is no list under target_ind; write [] for a row with no labels")
    for label in record.labels:
        if type(label) is not int or not 0 <= label < limit:
            raise xbench.InputError(
                f"{where}: {quoted(str(label))} is not a label; write numbers from 0 to {limit - 1}"
            )
    return record.labels
