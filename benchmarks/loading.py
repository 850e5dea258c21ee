"""From tib-sid's CSV files to features, against the usual way."""

import os
import tempfile
import time
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

import xbench
from benchmarks.common import PAIRS, Bench, median_seconds, show


def against_scikit_learn(bench: Bench) -> list[float]:
    """Both featurise the training, validation and test rows. Ours also reads the labels, and writes the cache."""
    folder = bench.path("tib-sid")

    def ours() -> None:
        xbench.load_dataset(folder)

    def theirs() -> None:
        tables = [pd.read_csv(folder / f"{side}.csv.gz", keep_default_na=False) for side in ("train", "valid", "test")]
        train, *others = (table.title + " " + table.abstract for table in tables)
        vectoriser = TfidfVectorizer(sublinear_tf=True, min_df=2, dtype=np.float32)
        vectoriser.fit_transform(train)
        for texts in others:
            vectoriser.transform(texts)

    rows = []
    for _ in range(PAIRS):
        with mock.patch.dict(os.environ, XBENCH_CACHE=tempfile.mkdtemp(dir=bench.scratch)):
            first, cached, usual = (median_seconds(work, 1, time.process_time) for work in (ours, ours, theirs))
        rows.append({"CPU s": first, "from the cache": cached, "pandas and scikit-learn": usual})
    show(rows)
    return [row["pandas and scikit-learn"] / row["CPU s"] for row in rows]
