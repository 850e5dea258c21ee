"""Input past each limit is refused by name. The limits are lowered here, so that the inputs stay small."""

import csv
import io
import json
from functools import partial

import pandas as pd
import pytest

from tests.plugins.formats.helpers import COMBINED, refusal
from xbench.storage import streams
from xbench_plugins.formats.table_io import delimited, table


def saved(frame, kind):
    file = io.BytesIO()
    if kind == "jsonl":
        frame.to_json(file, orient="records", lines=True)
    else:
        {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[kind](file, index=False)
    return {f"a.{kind}": file.getvalue()}


KINDS = ["csv", "jsonl", "parquet", "xlsx"]
FRAME = pd.DataFrame({"text": ["one", "two", "three", "four"], "labels": list("abab")})


@pytest.mark.parametrize("kind", KINDS)
def test_a_huge_cell(tmp_path, monkeypatch, request, kind):
    request.addfinalizer(partial(csv.field_size_limit, table.MAX_CELL_LENGTH))
    monkeypatch.setattr(delimited, "_SAMPLE_CHARACTERS", 100)
    for module in (table, delimited):
        monkeypatch.setattr(module, "MAX_CELL_LENGTH", 1000)
    message = refusal(tmp_path, saved(FRAME.replace("two", "word " * 300), kind))
    assert "a cell is past the limit" in message and (" 3:" if kind in ("csv", "xlsx") else " 2:") in message


@pytest.mark.parametrize("kind", KINDS)
def test_very_many_columns(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(table, "MAX_COLUMNS", 20)
    wide = FRAME.assign(**{f"x{column}": 1 for column in range(19)})
    assert "the limit of 20 columns" in refusal(tmp_path, saved(wide, kind))


def test_rows_that_each_bring_a_column_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_FREE_CELLS", 1000)
    lines = (json.dumps({"text": "words", "labels": "a", f"key{row}": 1}) for row in range(100))
    assert "columns that most rows lack" in refusal(tmp_path, {"a.jsonl": "\n".join(lines)})


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": "text,labels\n" + "word " * 500},
        {"a.txt": "__label__a " + "word " * 500},
        {"a.svm": "0" + " 1:1" * 600},
        {"a.arff": "@relation a\n@attribute x real\n@data\n" + "1," * 1200},
        COMBINED | {"labels.txt": "a\nb\n" + "c" * 2500},
    ],
    ids=lambda files: list(files)[-1],
)
def test_a_huge_line(tmp_path, monkeypatch, files):
    monkeypatch.setattr(streams, "MAX_LINE_LENGTH", 1000)
    monkeypatch.setattr(streams, "_BLOCK_BYTES", 256)
    assert "a line past the limit" in refusal(tmp_path, files)
