"""The interface of a learner, and all that it may see."""

import atexit
import functools
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from annotated_types import Ge
from scipy.sparse import csr_array

from xbench.dataset import DEFAULT_A, DEFAULT_B, LabelSpace, Rows, inverse_propensities, label_counts
from xbench.errors import InputError, Unsupported
from xbench.parameters import Configurable
from xbench.ranking import Ranking


def ignore(*args: Any, **values: Any) -> None:
    """Discard progress and log calls, as happens outside a run."""


def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="xbench-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@dataclass(frozen=True, eq=False)
class Task:
    """All that a learner may see while it fits."""

    train: Rows
    """The training rows."""
    label_space: LabelSpace
    """The labels' names, texts, features and propensities."""
    _: KW_ONLY
    queries: Rows | None = None
    """The rows to be ranked, with their revealed labels. Only a transductive learner gets them."""
    progress: Callable[[int, int], None] = ignore
    """Call `progress(done, total)` to move the progress bar."""
    log: Callable[..., None] = ignore
    """Call `log(step, loss=0.3)` to draw curves in MLflow."""
    workdir: Path = field(default_factory=_temporary_folder)
    """A folder for checkpoints. In a run it survives until the fit succeeds, so a retry finds them."""

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        Y: Any,
        *,
        texts: Sequence[str] | None = None,
        label_names: Sequence[str] | None = None,
        label_texts: Sequence[str] | None = None,
        label_features: Any = None,
        queries: Rows | None = None,
        propensity_a: float = DEFAULT_A,
        propensity_b: float = DEFAULT_B,
    ) -> Self:
        """Build a task from sparse or dense matrices, to fit a learner outside a run.

        Args:
            X: The training rows' features, or None.
            Y: The training rows' labels, with a column for each label.
            texts: Each training row's text.
            label_names: Each label's name.
            label_texts: Each label's title or description.
            label_features: A row of features for each label.
            queries: The rows to be ranked, for a transductive learner.
            propensity_a: A of the propensity model.
            propensity_b: B of the propensity model.

        Returns:
            The task.

        Raises:
            InputError: If the shapes disagree, or there are under 3 rows.
        """
        train = Rows(X, Y, texts)
        weights = inverse_propensities(label_counts(train.labels), len(train), propensity_a, propensity_b)
        space = LabelSpace(
            len(weights), names=label_names, texts=label_texts, features=label_features, inverse_propensities=weights
        )
        return cls(train, space, queries=queries)


class Learner(Configurable):
    """A method that ranks labels. A subclass is a keyword-only dataclass, whose typed fields are its parameters.

    What `fit` learns goes in attributes that end in `_`, where `save` finds it.
    """

    random_state: Annotated[int, Ge(0)] = 0
    """The seed. In a run, the runner sets it."""
    n_jobs: Annotated[int, Ge(1)] = 1
    """The number of threads. In a run, the runner sets it."""

    accepts_dense: ClassVar[bool] = False
    """Whether dense features may stay a NumPy array. Otherwise they arrive as a `csr_array`."""
    needs_features: ClassVar[bool] = False
    """Whether to skip data sets that have no features."""
    needs_text: ClassVar[bool] = False
    """Whether to skip data sets that have no texts."""
    deterministic: ClassVar[bool] = True
    """Whether the same seed always gives the same ranking."""
    warm_up: ClassVar[bool] = True
    """Whether a run first fits a copy on a few rows, untimed, to keep imports and compilation out of the times."""

    # Left without an annotation, so that a subclass may make it a field.
    transductive = False
    """Whether `fit` needs `task.queries`. Such a learner is fitted once a level, and marked in every table."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "fit" in vars(cls):
            cls.fit = _checked_fit(cls.fit)  # type: ignore[method-assign]
        if "rank" in vars(cls):
            cls.rank = _checked_rank(cls.rank)  # type: ignore[method-assign]

    def fit(self, task: Task) -> Self:
        """Learn from the task's training rows.

        Args:
            task: The training rows and the labels. Its arrays must not be changed.

        Returns:
            `self`, fitted.

        Raises:
            Unsupported: To decline the task. The result is then skipped, not failed.
        """
        raise NotImplementedError(f"{type(self).__name__} must define fit(task)")

    def rank(self, queries: Rows, k: int) -> Ranking:
        """Rank the labels for each query.

        Args:
            queries: A batch of rows, with their revealed labels.
            k: The number of labels wanted for each row.

        Returns:
            Each query's k best labels. They may include its revealed labels, which the protocol removes.

        Raises:
            InputError: If the queries have other features or labels than the training rows had.
        """
        raise NotImplementedError(f"{type(self).__name__} must define rank(queries, k)")

    def diagnostics(self) -> dict[str, float | str]:
        """Return named numbers and notes for the result record, after each level. Tables show the one named "note"."""
        return {}

    def save(self, folder: str | Path) -> None:
        """Write the parameters, and the attributes that end in `_`, as JSON and npz.

        Override both `save` and `load` if the fitted state holds more than arrays, sparse matrices, named tuples,
        plain values and other learners.

        Args:
            folder: Where to write.

        Raises:
            TypeError: If an attribute cannot be written as JSON and arrays.
        """
        from xbench.storage.learner_state import save_learner

        save_learner(self, Path(folder))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read what `save` wrote.

        Args:
            folder: The folder that was given to `save`.

        Returns:
            The fitted learner.

        Raises:
            InputError: If the folder is damaged, or holds another learner.
        """
        from xbench.storage.learner_state import load_learner, saved_class

        if cls is Learner:  # through the saved class's own `load`, which may read more than this does
            return saved_class(Path(folder)).load(folder)
        return load_learner(cls, Path(folder))


def unmet_need(learner: Learner, train: Rows) -> str | None:
    """Why the learner must skip these rows, if it must."""
    if learner.needs_features and not train.features.shape[1]:
        return "it needs features, and the data set has none"
    if learner.needs_text and train.texts is None:
        return "it needs texts, and the data set has none"
    return None


def _checked_fit(fit: Callable[..., Any]) -> Callable[..., Any]:
    """Decline what the learner says it cannot use, and hand it features in the form that it expects."""

    @functools.wraps(fit)
    def checked(self: Learner, task: Task) -> Any:
        if type(self).fit is not checked:  # reached through super(), after the subclass's own check
            return fit(self, task)
        need = unmet_need(self, task.train)
        if need:
            raise Unsupported(need)
        widths = _widths(task.train)
        queries = None if task.queries is None else _adapted(self, task.queries, widths)
        fitted = fit(self, replace(task, train=_adapted(self, task.train, widths), queries=queries))
        vars(self)["_fitted_widths_"] = widths
        return fitted

    return checked


def _checked_rank(rank: Callable[..., Any]) -> Callable[..., Any]:
    """Refuse queries of another shape than the training rows: a kernel would silently read out of bounds."""

    @functools.wraps(rank)
    def checked(self: Learner, queries: Rows, k: int) -> Any:
        if type(self).rank is not checked:
            return rank(self, queries, k)
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}")
        return rank(self, _adapted(self, queries, vars(self).get("_fitted_widths_")), k)

    return checked


def _widths(rows: Rows) -> tuple[int, int]:
    return int(rows.features.shape[1]), int(rows.labels.shape[1])


def _adapted(learner: Learner, rows: Rows, widths: tuple[int, int] | None) -> Rows:
    if widths not in (None, _widths(rows)):
        raise InputError(f"the queries have {_widths(rows)} features and labels, but the training rows had {widths}")
    if learner.accepts_dense or isinstance(rows.features, csr_array):
        return rows
    return replace(rows, features=csr_array(rows.features))
