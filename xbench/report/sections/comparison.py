"""The tables and the summary that `xbench compare` prints."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from xbench.report.analysis.comparison import Comparison, Difference, Side
from xbench.report.blocks import Block, Bullets, Cell, Column, Heading, Paragraph, Row, Table
from xbench.report.formatting import counted, level_name, listed, p_value, percent

_COLUMNS = [
    *map(Column, ("A", "B", "B - A", "95% interval", "p")),
    Column("B is", is_text=True),
]
_WORDS = {"better": "better", "worse": "WORSE", "same": "", "untested": "not tested"}


def blocks(a: Side, b: Side, comparison: Comparison) -> Iterator[Block]:
    found = comparison.differences
    yield Paragraph(f"A is {a.name}, and B is {b.name}. Figures are percentages.")
    if transductive := sorted({each.variant for side in (a, b) for each in side.results if each.transductive}):
        yield Paragraph(f"Transductive, so fitted with the test rows: {listed(transductive)}.", is_aside=True)
    for (dataset, old, new), group in groupby(found, lambda each: (each.dataset, each.variant_a, each.variant_b)):
        title = f"{new} on {dataset}" if old == new else f"{new} against {old} on {dataset}"
        own = list(group)
        rows = [_row(each) for each in sorted(own, key=lambda each: each.metric or "") if each.metric]
        yield Table(title, _COLUMNS, rows) if rows else Heading(title)
        if broken := [each for each in own if each.verdict == "broken"]:
            yield Bullets([f"B has no figures at {level_name(each.reveal)} ({each.reason})" for each in broken])
    yield Paragraph(" ".join(_by_dataset({title: [text] for title, text in comparison.methods.items()})), is_aside=True)
    yield Paragraph(_summary(found))
    if caveats := caveat_lines(comparison):
        yield Bullets(caveats)


def caveat_lines(comparison: Comparison) -> list[str]:
    return _by_dataset(comparison.caveats)


def _by_dataset(sentences: Mapping[str, Sequence[str]]) -> list[str]:
    """Each sentence after its data set's title, where there are several."""
    return [f"{title}: {text}" if len(sentences) > 1 else text for title, own in sentences.items() for text in own]


def _row(each: Difference) -> Row:
    assert each.a is not None and each.b is not None
    texts = [
        percent(each.a),
        percent(each.b),
        _signed(each.b - each.a),
        " to ".join(map(_signed, each.interval or ())),
        "" if each.p_value is None else p_value(each.p_value),
        _WORDS[each.verdict],
    ]
    name = f"{each.metric} at {level_name(each.reveal)}{' (lower is better)' * each.lower_is_better}"
    return Row(name, [Cell(text) for text in texts], each.variant_b)


def _signed(fraction: float) -> str:
    return f"{100 * fraction:+z.2f}"


def _summary(found: Sequence[Difference]) -> str:
    count = Counter(each.verdict for each in found)
    tests = counted(count["better"] + count["worse"] + count["same"], "paired test")
    broken = f" It has no figures in {counted(count['broken'], 'case')} where A has." * bool(count["broken"])
    return (
        f"B is significantly better in {count['better']} and worse in {count['worse']} of {tests}, "
        f"at 5% after Holm's correction.{broken}"
    )
