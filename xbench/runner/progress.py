"""Progress bars on a terminal, and a line for each finished fit wherever the output goes."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Column
from rich.text import Text

from xbench.util.text import printable

Update = Callable[[str, float, float], None]


class Display:
    """Without a console it shows nothing."""

    def __init__(self, console: Console | None, results: int) -> None:
        self._console = console
        self._bars = Progress(
            TextColumn("{task.description}", markup=False, table_column=Column(max_width=34, no_wrap=True)),
            BarColumn(bar_width=14),
            TimeElapsedColumn(),
            TextColumn("{task.fields[stage]}", style="dim", markup=False),
            console=console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=console is None or not console.is_terminal,
        )
        self._results, self._done = results, 0
        self._overall = self._bars.add_task("results", total=results, stage="")

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        with contextlib.nullcontext() if self._bars.disable else self._bars:
            yield

    @contextlib.contextmanager
    def bar(self, title: str) -> Iterator[Update]:
        """A bar for one job, which appears with its first update, as a job may wait long for its turn."""
        tasks: list[TaskID] = []

        def update(stage: str, done: float, total: float) -> None:
            if not tasks:
                tasks.append(self._bars.add_task(printable(title), total=1, stage=stage))
            # Rich stops the clock of a bar that fills, and a job goes on after its fit.
            self._bars.update(tasks[0], completed=min(done / total, 0.99) if total else 0, stage=stage)

        try:
            yield update
        finally:
            for task in tasks:
                self._bars.remove_task(task)

    def count_result(self) -> None:
        self._done += 1
        self._bars.update(self._overall, completed=self._done, stage=f"{self._done} of {self._results}")

    def say(self, line: str) -> None:
        if self._console:
            self._console.print(Text(printable(line), style="dim"), soft_wrap=True)
