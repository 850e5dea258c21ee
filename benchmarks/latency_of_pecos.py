"""Times XR-Linear on one text at a time, scikit-learn's TF-IDF included. It runs in the Python that has libpecos."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from pecos.xmc.xlinear.model import XLinearModel
from sklearn.feature_extraction.text import TfidfVectorizer

given = json.loads(Path(sys.argv[1]).read_text())
# The model was fitted on xbench's features, so the vectoriser gets their columns and weights.
vectoriser = TfidfVectorizer(
    vocabulary=given["vocabulary"], sublinear_tf=True, token_pattern=r"[^\W_]+", dtype=np.float32
)
vectoriser.idf_ = np.array(given["idf"], np.float32)
model = XLinearModel.load(given["model"], is_predict_only=True)

seconds = []
for text in given["texts"]:
    started = time.perf_counter()
    row = vectoriser.transform([text])
    row.sort_indices()
    model.predict(row, beam_size=10, only_topk=5, threads=1)
    seconds.append(time.perf_counter() - started)
print(json.dumps(seconds))
