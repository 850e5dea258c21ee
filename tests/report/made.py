"""Results folders whose rankings are made up, so that who is better is known."""

import csv
import dataclasses
import io

import numpy as np
from scipy import sparse

import xbench
from xbench import protocol, scoring
from xbench.results.folder import ResultsFolder
from xbench.results.record import Result, digest
from xbench.results.stored_dataset import describe

KEYS = scoring.metric_keys(scoring.DEFAULT_METRICS, scoring.DEFAULT_KS)
LEVELS = (0, 20, 40, 60, 80)
HOSTILE = ("<script>alert(1)</script>", "=1+1", "a_b%c&", '[b]x|*y*`z`$\\frac$ {#~^} "é中', "_new\nline\x1b[2J")


def dataset(name="toy", test_rows=400, labels=40, seed=0, **options):
    random = np.random.default_rng(seed)
    Y = sparse.csr_array(random.random((300 + test_rows, labels)) < 0.7 / np.sqrt(1 + 3 * np.arange(labels)))
    X = np.ones((Y.shape[0], 1))
    return xbench.Dataset.from_arrays(X[:300], Y[:300], X[300:], Y[300:], name=name, **options)


def add(folder, data, variant, skill=1.0, levels=(0,), seeds=(0,), luck=None, depth=10, keys=KEYS, **fields):
    """Store a learner that scores each label by noise, plus `skill` if it is true. Equal `luck` is equal noise.

    `skill` may also be an array, with a value for each label.
    """
    folder.add_dataset(data)
    results = []
    for level, seed in ((level, seed) for level in levels for seed in seeds):
        record = Result(
            **describe(data)
            | {"learner": variant, "variant": variant, "reveal": level, "seed": seed, "depth": depth}
            | {"key": digest(data.fingerprint, data.propensity_a, variant, str(skill), level, seed)}
            | fields
        )
        if record.status != "ok":
            results.append(folder.add(record))
            continue
        trial = protocol.trial(data, level, seed)
        noise = np.random.default_rng(int(digest(luck or variant, level, seed), 16)).normal(size=trial.truth.shape)
        scores = noise + skill * data.test.labels.toarray()
        order = np.argsort(-scores, axis=1)
        ranking = protocol.remove(xbench.Ranking(order, np.take_along_axis(scores, order, 1)), trial.removed, depth)
        metrics = scoring.score(scoring.outcome_of(ranking, trial.truth, data), keys)
        results.append(folder.add(dataclasses.replace(record, metrics=metrics), ranking))
    return results


def typical(path):
    """A transductive winner, an equal twin of it, two that are clearly worse, a skip and a failure."""
    folder = ResultsFolder.create(path)
    texts = [f"the text of row {row}" for row in range(700)]
    data = dataset(label_names=[f"tag{label}" for label in range(40)], texts=texts[:300], test_texts=texts[300:])
    learners = {
        "seer": {"skill": 2.5, "transductive": True},
        "twin": {"skill": 2.495, "luck": "seer", "transductive": True},
        "steady": {"skill": 1.5, "diagnostics": {"k_A": 12.34, "k_W": 4}, "params": {"trees": 5, "limit": None}},
        "weak": {"skill": 0.3, "diagnostics": {"note": "it fell back on popularity"}},
    }
    for number, (variant, fields) in enumerate(learners.items()):
        costs = {"fit_seconds": 30 / 4**number, "rank_seconds": 0.2 + number, "model_bytes": 5 * 10 ** (7 - number)}
        add(folder, data, variant, levels=LEVELS, peak_memory_bytes=2 * 10**8, **costs, **fields)
    add(folder, data, "picky", levels=LEVELS, status="skipped", reason="it needs label features")
    add(folder, data, "crasher", levels=LEVELS, status="failed", reason="ZeroDivisionError", log="logs/crasher.log")
    return folder


def suite(path):
    """Five data sets: a strong learner and its twin, a weak one, and one that wins two and fails on the rest."""
    folder = ResultsFolder.create(path)
    for number in range(5):
        data = dataset(f"set{number}", 100, seed=number)
        for variant, skill, luck, seconds in (
            ("strong", 2, None, 9.0),
            ("twin", 1.99, "strong", 3.0),
            ("weak", 0.5, None, 0.1),
            ("quitter", 4, None, 1.0),
        ):
            status = "timeout" if variant == "quitter" and number > 1 else "ok"
            costs = {"fit_seconds": seconds, "rank_seconds": 1.0, "peak_memory_bytes": (1 + number) * 10**8}
            add(folder, data, variant, skill, (0, 40), luck=luck, status=status, **costs)
    return folder


def hostile(path):
    """Every name that a user can choose is markup in some format."""
    folder = ResultsFolder.create(path)
    names = [HOSTILE[label % len(HOSTILE)] for label in range(40)]
    data = dataset(HOSTILE[0], 60, label_names=names, texts=names[:5] * 60, test_texts=names[:5] * 12)
    for skill, name in enumerate(HOSTILE):
        fields = {"diagnostics": {"note": name, name: name}, "params": {"word": name}, "fit_seconds": 1.0 + skill}
        add(folder, data, name, skill, levels=(0, 40), **fields)
        add(folder, data, name, levels=(80,), status="failed", reason=name, log=name)
    return folder


def csv_lines(text, **wanted):
    """The lines of a CSV report that have these values."""
    return [line for line in csv.DictReader(io.StringIO(text)) if wanted.items() <= line.items()]


def prose(text):
    """Terminal output with its line breaks undone."""
    return " ".join(text.split())
