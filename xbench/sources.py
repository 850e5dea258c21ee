"""The interfaces through which data comes in: file formats, and data sets that make themselves."""

from dataclasses import dataclass
from pathlib import Path

from xbench.dataset import Dataset
from xbench.parameters import Configurable


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user said about their files. None leaves a choice to the format."""

    propensity_a: float | None = None
    propensity_b: float | None = None


class Format:
    """A layout of files that can be read as a data set."""

    def detect(self, path: Path) -> bool:
        """Whether the file or folder is in this layout."""
        raise NotImplementedError

    def read(self, path: Path, options: ReadOptions) -> Dataset:
        """Read it, or raise `InputError` with the file, the line and the cause."""
        raise NotImplementedError


class DatasetSource(Configurable):
    """A data set that makes itself. Its typed fields are set as in `-d NAME:param=value`."""

    def load(self) -> Dataset:
        raise NotImplementedError(f"{type(self).__name__} must define load()")
