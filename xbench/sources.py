"""The interfaces through which data comes in: file formats, and data sets that make themselves."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Literal

from annotated_types import Ge, Gt, Le, Lt

from xbench.dataset import Dataset, LabelSpace, Rows
from xbench.errors import InputError
from xbench.parameters import Configurable
from xbench.storage.decoding import read_text
from xbench.storage.streams import open_data, text_blocks


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user said about their files, by flag or in `dataset.toml`. None leaves a choice to the format."""

    format: str | None = None
    train_file: Path | None = None
    test_file: Path | None = None
    label_file: Path | None = None

    text_columns: tuple[str, ...] | None = None
    label_columns: tuple[str, ...] | None = None
    known_column: str | None = None
    user_column: str | None = None
    item_column: str | None = None
    label_separator: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    header_row: Annotated[int, Ge(0)] | None = None
    sheet: str | None = None
    first_feature: Literal[0, 1] | None = None

    split: str | None = None
    test_fraction: Annotated[float, Gt(0), Lt(1)] | None = None
    split_seed: Annotated[int, Ge(0), Le(2**63)] | None = None

    # The loader applies these to whatever a format or a source returns.
    embeddings: str | None = None
    scale_rows: bool | None = None
    propensity_a: Annotated[float, Ge(0)] | None = None
    propensity_b: Annotated[float, Gt(0)] | None = None


class Format:
    """A layout of files that can be read as a data set.

    Rows with texts and no features get theirs from the loader, which also scales rows and sets A and B.
    """

    understands: Collection[str] | None = None
    """The options that `read` heeds, if it says. A user who gives another is warned."""

    def detect(self, path: Path) -> bool:
        """Whether the file or folder is in this layout."""
        raise NotImplementedError

    def read(self, path: Path, options: ReadOptions) -> Dataset:
        """Read it, or raise `InputError` with the file, the line and the cause."""
        raise NotImplementedError

    def files(self, path: Path, options: ReadOptions) -> Sequence[Path] | None:
        """Every file that `read` may look at. The result is cached until one changes; with None, it is not cached."""
        return None

    def read_rows(self, path: Path, options: ReadOptions, label_space: LabelSpace) -> Rows:
        """New rows to predict for, with their texts or features, and those of their labels that are known."""
        raise InputError(f"{path} is in a layout that holds no rows to predict for; give a table or numeric lines")

    @staticmethod
    def open(path: Path) -> IO[bytes]:
        """Open a file that may be gzip, bzip2 or xz. Damage, a web page and endless expansion raise `InputError`."""
        return open_data(path)

    @staticmethod
    def text(path: Path, encoding: str | None = None) -> str:
        """A whole file as text, decompressed and decoded, with line feeds as its line ends."""
        return read_text(path, encoding)

    @staticmethod
    def blocks(path: Path) -> Iterator[bytes]:
        """A text file of any size, decompressed, in runs of whole lines that each end with a line feed."""
        return text_blocks(path)


class DatasetSource(Configurable):
    """A data set that makes itself. Its typed fields are set as in `-d NAME:param=value`."""

    def load(self) -> Dataset:
        raise NotImplementedError(f"{type(self).__name__} must define load()")
