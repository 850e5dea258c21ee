"""From tib-sid's CSV files to features, against the usual way."""

import os
import tempfile
import time
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

import xbench
from benchmarks.common import Bench, median_seconds, show


def against_scikit_learn(bench: Bench) -> float:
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

    with mock.patch.dict(os.environ, XBENCH_CACHE=tempfile.mkdtemp(dir=bench.scratch)):
        times = {way: median_seconds(ours, 1, time.process_time) for way in ("text", "cache")}
    usual = median_seconds(theirs, 1, time.process_time)
    show(
        [
            {"from": way, "CPU s": seconds, "pandas and scikit-learn": usual, "speed-up": usual / seconds}
            for way, seconds in times.items()
        ]
    )
    return usual / times["text"]
