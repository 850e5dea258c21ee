"""Folders whose results differ in more than their learner."""

import io
import shlex

from rich.console import Console

from tests.report import made
from xbench.cli import console
from xbench.report.analysis.selection import Selection
from xbench.report.blocks import Bullets, Chapter, Command, Document
from xbench.report.render import latex
from xbench.report.sections import accuracy, reproduce, summary
from xbench.runner.progress import Display


def board_of(folder, **filters):
    (board,) = Selection(**filters).boards(folder, folder.results())
    return board


def test_parameters_that_differ_by_level_are_named_and_repeated_at_their_level(folder):
    data = made.dataset(test_rows=40)
    made.add(folder, data, "a", levels=(0, 40), params={"C": 1, "trees": 5})
    made.add(folder, data, "a", levels=(80,), params={"C": 32, "trees": 5})
    board = board_of(folder)
    assert list(summary.notes(board)) == [Bullets(["a: its parameters differ by level (C)."])]
    text = reproduce.command(board)
    commands = [shlex.split(line) for line in text.replace("\\\n", "").splitlines()]
    settings = {words[words.index("--reveal") + 1]: words[-1] for words in commands}
    assert settings == {"0,40": "a:C=1,trees=5", "80": "a:C=32,trees=5"}
    assert r"\par xbench run" in latex.render(Document("", [], [Chapter("", [Command(text)])]))


def test_a_data_set_keeps_its_learners_under_any_of_its_names(folder):
    made.add(folder, made.dataset("old"), "strong", 3)
    made.add(folder, made.dataset("new"), "weak", 0)
    made.add(folder, made.dataset("other", seed=1), "elsewhere")
    assert board_of(folder, datasets=["new"]).variants == ["strong", "weak"]


def test_the_legend_mentions_a_single_seed(folder):
    for name, rows, seeds in (("few", 1, (0,)), ("enough", 30, (0, 1))):
        made.add(folder, made.dataset(name, rows), "a", seeds=(0, 1))
        made.add(folder, made.dataset(name, rows), "b", seeds=seeds)
    assert "A figure with no ± is from one seed." in accuracy.legend(board_of(folder, datasets=["few"]))
    assert "A figure with no ± is from one seed." not in accuracy.legend(board_of(folder, datasets=["enough"]))


def test_messages_and_progress_spell_out_control_characters_alike(monkeypatch):
    text = io.StringIO()
    monkeypatch.setattr(console, "err", Console(file=text))
    console.say("a\x1b[2J\u3000b\nnext")
    Display(console.err, 1).say("a\x1b[2J\u3000b\nnext")
    assert text.getvalue() == "a\\x1b[2J\u3000b\nnext\na\\x1b[2J\u3000b\\nnext\n"
