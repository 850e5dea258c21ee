"""The flags that say how to read a data set, shared by every command that takes one."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

# The fields of `ReadOptions`, spelt out because importing it would load SciPy: the type, the placeholder and the help.
FLAGS: dict[str, tuple[Any, str | None, str]] = {
    "format": (str, "NAME", "The layout, if it is not recognised from the files."),
    "train_file": (Path, "FILE", "The training rows, where a folder's names do not say."),
    "test_file": (Path, "FILE", "The test rows. Without any, a single file is split."),
    "validation_file": (Path, "FILE", "Rows for early stopping and tuning, where a folder's names do not say."),
    "label_file": (Path, "FILE", "The labels' names, with descriptions for label features."),
    "group_file": (Path, "FILE", "The group of each test row, one a line; see --group-column."),
    "text_columns": (list[str], "A,B", "The columns of a table to use as text."),
    "label_columns": (list[str], "A,B", "The column of labels, or one 0/1 column for each label."),
    "numeric_columns": (list[str], "A,B", "Columns of numbers to use as features."),
    "category_columns": (list[str], "A,B", "Columns of categories to use as features."),
    "known_column": (str, "COLUMN", "The labels known on arrival, for --reveal given."),
    "group_column": (str, "COLUMN", "Rows that are not independent: intervals and tests resample its groups."),
    "user_column": (str, "COLUMN", "The users of a table of interactions."),
    "item_column": (str, "COLUMN", "The items of a table of interactions."),
    "label_separator": (str, "TEXT", "What separates a cell's labels: ';', 'space', 'none'..."),
    "delimiter": (str, "CHAR", "What separates a table's columns: ',', 'tab', '::'..."),
    "encoding": (str, "NAME", "The encoding of every text file, if not UTF-8, UTF-16 or Windows-1252."),
    "header_row": (int, "N", "The line that names the columns; 0 if none does."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "merge_rows": (bool, None, "Merge rows of the same text, as in a table with a row for each label."),
    "first_feature": (int, "0|1", "The number of the first feature in LIBSVM files."),
    "split": (str, "RULE", "random (the default), time:COLUMN, group:COLUMN, column:COLUMN or fold:N."),
    "test_fraction": (float, "SHARE", "The share of a single file held out for testing (0.2)."),
    "split_seed": (int, "N", "The seed of a random or group split (0)."),
    "embeddings": (str, "MODEL", "Make features with this sentence-transformer, not TF-IDF."),
    "scale_rows": (bool, None, "Scale each row's features to unit length."),
    "unseen_labels": (float, "SHARE", "Hold this share of the labels out of training."),
    "propensity_a": (float, "A", "The propensity model's A (0.55, or the catalogue's)."),
    "propensity_b": (float, "B", "The propensity model's B (1.5, or the catalogue's)."),
}


def with_read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Put the reading flags in the place of a command's `read_options`, which receives those that were given.

    A parameter of the command's own hides the flag of the same name.
    """
    signature = inspect.signature(command, eval_str=True)
    own = [parameter for name, parameter in signature.parameters.items() if name != "read_options"]
    added = [name for name in FLAGS if name not in signature.parameters]

    @functools.wraps(command)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        values = {name: keywords.pop(name, None) for name in added}
        given = {name: value for name, value in values.items() if value is not None and value != []}
        return command(*arguments, read_options=given, **keywords)

    parameters = [*own, *map(_parameter, added)]
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _parameter(name: str) -> inspect.Parameter:
    kind, placeholder, text = FLAGS[name]
    flag = "--" + name.replace("_", "-")
    spellings = [f"{flag}/--no-{flag[2:]}"] if kind is bool else [flag]
    if name.endswith("_columns"):
        spellings.append(flag.removesuffix("s"))
    option = typer.Option(
        *spellings, metavar=placeholder, help=text, show_default=False, rich_help_panel="Reading data"
    )
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
