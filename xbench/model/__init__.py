"""A fitted learner, with the featuriser and label names that it needs to predict for new rows.

A saved model is a folder:

model.json      the format's version, the learner's name, the shape, and how the training data was read
checksums.json  the size and checksum of each of the model's files (from version 2)
labels.json     the labels' names, where they have any
learner/        what `Learner.save` wrote
featuriser/     what turns texts into features, where the model was trained on texts
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import xbench
from xbench.data.featurisers import load_featuriser
from xbench.dataset import Dataset, Featuriser, LabelSpace
from xbench.errors import InputError, Unsupported
from xbench.learner import Learner, Task
from xbench.model.predict import Known, Predictions, Predictor
from xbench.model.train import inductive, with_all_rows
from xbench.registry.discovery import learner_name, registry
from xbench.specs.parse import learner_class
from xbench.storage.atomic import atomic_folder, check_free, read_versioned, write_json
from xbench.storage.checksums import checksums, damaged, verify
from xbench.storage.serialize import READ_ERRORS, NotPackable

FORMAT, VERSION = "xbench-model", 2
_CONTENTS = ("model.json", "labels.json", "learner", "featuriser", "checksums.json")


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A learner that predicts for new texts or rows. `Model.train` and `load_model` make one.

    Attributes:
        learner: The fitted learner.
        label_space: The number of labels, and their names.
        features: The number of features that the learner was fitted on.
        featuriser: What turns texts into features, or None if the model was trained on numbers.
        read_options: How the training data was read. New rows are read in the same way.
    """

    learner: Learner
    label_space: LabelSpace
    features: int
    featuriser: Featuriser | None
    read_options: Mapping[str, Any]

    @classmethod
    def train(
        cls,
        learner: Learner | str,
        dataset: Dataset,
        *,
        all_rows: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> Self:
        """Fit a copy of a learner, in its inductive form.

        Args:
            learner: An instance, or a name with settings, such as "pfastrexml:trees=20".
            dataset: The data set, as `load_dataset` returns it.
            all_rows: Fit on the test rows too, and learn the vocabulary again from all the texts.
            progress: Called with (done, total) during the fit.

        Returns:
            The model.

        Raises:
            InputError: The learner is unknown, has no inductive form, or declines the data set.
        """
        learner = inductive(learner)
        dataset = with_all_rows(dataset) if all_rows else dataset
        task = Task(dataset.train, dataset.label_space)
        try:
            learner.fit(replace(task, progress=progress) if progress else task)
        except Unsupported as reason:
            raise InputError(f"{learner_name(type(learner))} declines {dataset.name}: {reason}") from reason
        return cls(
            learner=learner,
            label_space=LabelSpace(dataset.label_space.size, names=dataset.label_space.names),
            features=int(dataset.train.features.shape[1]),
            featuriser=dataset.featuriser,
            read_options=dict(dataset.read_options),
        )

    @cached_property
    def label_names(self) -> Sequence[str]:
        """Each label's name, or its id as a string if the data set had no names."""
        return self.label_space.names or tuple(map(str, range(self.label_space.size)))

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.learner, self.label_names, self.features, self.featuriser, self.read_options)

    def predict(self, inputs: Any = None, known: Known | None = None, k: int = 5) -> Predictions:
        """Predict each row's best labels, leaving out those that it is known to have.

        Args:
            inputs: A list of texts, a matrix of features, or None to predict from `known` alone.
            known: A list of label names for each row, or a sparse rows × labels matrix.
            k: The most labels to return for a row.

        Returns:
            For each row, a list of (label name, score), best first.

        Raises:
            InputError: The input does not suit the model, or a known label is not one of its labels.
        """
        return self._predictor.predict(self._predictor.queries(inputs, known), k)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model as a folder of JSON and arrays.

        Args:
            folder: A new or empty folder, or an earlier model, which is replaced only once the new one has loaded.

        Raises:
            InputError: The folder holds other files, or the learner cannot be saved.
        """
        kind = type(self.learner)
        header = {
            "format": FORMAT,
            "version": VERSION,
            "xbench": xbench.__version__,
            "learner": learner_name(kind),
            "registered": registry().name_of("learners", kind) is not None,
            "features": self.features,
            "labels": self.label_space.size,
            "has_label_names": self.label_space.names is not None,
            "has_featuriser": self.featuriser is not None,
            "read_options": dict(self.read_options),
        }
        check_free(Path(folder), replaceable(Path(folder)))
        with atomic_folder(Path(folder)) as staged:
            _save_learner(self.learner, staged / "learner")
            if self.featuriser is not None:
                (staged / "featuriser").mkdir()
                self.featuriser.save(staged / "featuriser")
            if self.label_space.names is not None:
                write_json(staged / "labels.json", self.label_space.names)
            write_json(staged / "model.json", header)
            files = [path for path in staged.rglob("*") if path.is_file()]
            write_json(staged / "checksums.json", checksums(staged, files))


def load_model(path: str | os.PathLike[str], learner: type[Learner] | str | None = None) -> Model:
    """Read a model that `Model.save` or `xbench train` wrote. Nothing is unpickled.

    Args:
        path: The model's folder.
        learner: The learner's class, or "file.py:Class". It is needed only if no installed plugin offers the learner.

    Returns:
        The model.

    Raises:
        InputError: The folder is missing, damaged or from a newer release, or its learner cannot be found.
    """
    folder = Path(path)
    if not folder.is_dir():
        raise InputError(f"there is no model folder {path}; `xbench train` makes one")
    header = read_versioned(folder / "model.json", FORMAT, VERSION)
    try:
        kind = _class_for(header, learner, folder)
        if header["version"] > 1:
            _verify(folder)
        fitted = kind.load(folder / "learner")
        names = _label_names(folder / "labels.json", header["labels"]) if header["has_label_names"] else None
        return Model(
            learner=fitted,
            label_space=LabelSpace(header["labels"], names=names),
            features=int(header["features"]),
            featuriser=load_featuriser(folder / "featuriser") if header["has_featuriser"] else None,
            read_options=dict(header["read_options"]),
        )
    except InputError:
        raise
    except READ_ERRORS as error:
        raise damaged(folder, repr(error)) from error


def replaceable(folder: Path) -> tuple[str, ...]:
    """The files that saving a model in this folder may replace: those of an earlier model."""
    return _CONTENTS if (folder / "model.json").is_file() else ()


def _verify(folder: Path) -> None:
    try:
        verify(folder, dict(json.loads((folder / "checksums.json").read_bytes())))
    except InputError:
        raise
    except READ_ERRORS as error:
        raise damaged(folder / "checksums.json", repr(error)) from error


def _label_names(file: Path, count: int) -> list[str]:
    try:
        names = list(json.loads(file.read_bytes()))
    except READ_ERRORS as error:
        raise damaged(file, repr(error)) from error
    if len(names) != count:
        raise damaged(file, f"it has {len(names):,} names for {count:,} labels")
    return names


def _class_for(header: Mapping[str, Any], given: type[Learner] | str | None, folder: Path) -> type[Learner]:
    """A folder can only name an installed plugin's learner, so it cannot make xbench import other code."""
    name = header["learner"]
    if given is None and not header["registered"]:
        raise InputError(f"{folder} holds a {name}, which no plugin offers; name its class again, as FILE.py:{name}")
    if given is None:
        return registry().get("learners", name)
    kind = learner_class(given) if isinstance(given, str) else given
    if name in (learner_name(kind), kind.__name__):
        return kind
    if header["registered"] and registry().name_of("learners", kind) is None:
        return registry().get("learners", name)  # a wrapper, which finds the given class now that it is imported
    raise InputError(f"{folder} holds a {name}, not a {learner_name(kind)}; name the class that it was trained with")


def _save_learner(learner: Learner, folder: Path) -> None:
    folder.mkdir()
    try:
        learner.save(folder)
        type(learner).load(folder)
    except (NotPackable, InputError) as error:
        raise InputError(f"the model cannot be saved so that it loads again: {error}") from error
