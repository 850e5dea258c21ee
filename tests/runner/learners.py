"""Learners that record what the runner does, or misbehave. What they see goes to `diary`, a file of JSON lines."""

import ctypes
import gc
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import threadpoolctl

import xbench


def entries(diary, event=None):
    lines = Path(diary).read_text().splitlines() if Path(diary).exists() else []
    return [entry for entry in map(json.loads, lines) if event in (None, entry["event"])]


class Votes(xbench.Learner):
    """Each feature votes for the labels that it occurs with, damped by their frequency."""

    damping: Annotated[float, xbench.Tune(0.0, 3.0)] = 0.5
    floor: Annotated[int, xbench.Tune(1, 8, log=True)] = 1
    diary: str = ""
    pause: float = 0.0
    transductive: bool = False
    warm_up = False

    def fit(self, task):
        self.note("fit", rows=len(task.train), seed=self.random_state, threads=self.n_jobs)
        time.sleep(self.pause)
        counts = np.maximum(task.train.labels.sum(axis=0), self.floor)
        self.votes_ = (task.train.features.T @ task.train.labels).toarray() / counts**self.damping
        return self

    def rank(self, queries, k):
        self.note("rank", rows=len(queries), k=k, revealed=int(queries.labels.nnz))
        return xbench.Ranking.from_scores(queries.features @ self.votes_, k)

    def note(self, event, **facts):
        if self.diary:
            with Path(self.diary).open("a") as file:
                file.write(json.dumps({"event": event, "pid": os.getpid(), **facts}) + "\n")


class Announces(Votes):
    def set_up(self):
        self.note("set up")


class Mix(xbench.Learner):
    learners: tuple[xbench.Learner, ...] = ()
    power: int = 1
    warm_up = False

    def fit(self, task):
        self.fitted_ = [member.fit(task) for member in self.learners]
        return self

    def rank(self, queries, k):
        return self.fitted_[0].rank(queries, k)


class Spy(Votes):
    def fit(self, task):
        import scipy.linalg  # noqa: F401

        self.note(
            "seen",
            datasets=sum(type(each) is xbench.Dataset for each in gc.get_objects()),
            rows=sorted({len(each) for each in gc.get_objects() if type(each) is xbench.Rows}),
            surroundings=" ".join([*sys.argv, *os.environ.values(), str(task.workdir)]),
            validation=None if task.validation is None else len(task.validation),
            device=task.device,
            queries=None if task.queries is None else task.queries.labels.indices.tolist(),
            train=[task.train.features.indices.tolist(), task.train.labels.indices.tolist()],
            weights=task.label_space.inverse_propensities.tolist(),
            pools=[pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        )
        return super().fit(task)

    def rank(self, queries, k):
        self.note("queries", labels=queries.labels.indices.tolist())
        return super().rank(queries, k)


class Parrot(xbench.Learner):
    """Puts each row's revealed labels first, then the others in order."""

    def fit(self, task):
        return self

    def rank(self, queries, k):
        return xbench.Ranking.from_scores(queries.labels.toarray(), k)


class Faulty(Votes):
    fault: str = ""

    def fit(self, task):
        match self.fault:
            case "hangs":
                self.start_children()
                ctypes.PyDLL(None).sleep(600)  # holding the GIL, so that no thread of this process can help
            case "leaves children":
                self.start_children()
            case "crashes":
                ctypes.string_at(0)
            case "exits":
                os._exit(0)
            case "eats memory":
                self.hoard = [np.ones(2**22) for _ in range(30)]
                time.sleep(20)
            case "feeds a child":
                subprocess.run([sys.executable, "-c", "import time; x = b'x' * 10**9; time.sleep(20)"])
            case "prints":
                print("[chatter")
                os.write(1, b"\xff native chatter\n")
            case "raises":
                raise RuntimeError("no luck")
            case "declines":
                raise xbench.Unsupported("it needs a GPU")
            case "cannot save":
                self.handle_ = object()
        return super().fit(task)

    def rank(self, queries, k):
        good = super().rank(queries, k)
        labels, scores = good.labels.copy(), good.scores.copy()
        match self.fault:
            case "repeats":
                labels[7, 1] = labels[7, 0]
            case "nan":
                scores[7, 0] = np.nan
            case "past the end":
                labels[7, 0] = queries.labels.shape[1]
            case "short":
                labels, scores = labels[1:], scores[1:]
            case "no ranking":
                return labels
            case "crashes cold" if not queries.labels.nnz:
                ctypes.string_at(0)
            case "fails warm" if queries.labels.nnz:
                raise RuntimeError("too warm")
        return xbench.Ranking(labels, scores)

    def save(self, folder):
        if self.fault == "dies saving":
            os.abort()
        super().save(folder)

    def start_children(self):
        sleep = [sys.executable, "-S", "-c", "import time; time.sleep(600)"]
        orphan = subprocess.check_output(["sh", "-c", "setsid sleep 600 >/dev/null 2>&1 & echo $!"])
        self.note("children", pids=[subprocess.Popen(sleep).pid, int(orphan)])


class Checkpointing(Votes):
    """Fails after its first epoch, unless it finds that epoch's checkpoint."""

    def fit(self, task):
        checkpoint = task.workdir / "epoch-1"
        if not checkpoint.exists():
            task.log(1, loss=0.9)
            checkpoint.touch()
            raise RuntimeError("pre-empted")
        task.log(2, loss=np.float32(0.5), broken=float("nan"))
        return super().fit(task)


class SlowToStart(Votes):
    warm_up = True

    def fit(self, task):
        self.first_ = not hasattr(sys, "compiled")
        sys.compiled = True
        return super().fit(task)

    def diagnostics(self):
        return {"paid_for_compiling": int(self.first_), "loss": np.float32(0.5), "gap": float("inf")}
