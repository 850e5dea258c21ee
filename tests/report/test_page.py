# ruff: noqa: F811
from functools import cache
from xml.etree import ElementTree

import pytest

from tests.browser import LAPTOP, PHONE, page  # noqa: F401
from tests.report import made
from xbench.report import render_html
from xbench.report.palette import looks

html_of = cache(render_html)
# Where on the screen the first panel of a chart has the point (x, y).
POSITION = """(live, [x, y]) => {
    const view = live.views[0], box = view.canvas_view.el.getBoundingClientRect();
    return [box.left + view.frame.x_scale.compute(x), box.top + view.frame.y_scale.compute(y)];
}"""
POINT_TEXTS = "live => live.views[0].model.renderers.flatMap(each => each.data_source.data.text ?? [])"


def visit(page, folder, tmp_path):
    (tmp_path / "report.html").write_text(html_of(folder), encoding="utf-8")
    page.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def drawn(figure):
    """The figure's interactive chart, scrolled into view and finished."""
    figure.evaluate("figure => figure.scrollIntoView()")
    live = figure.locator(".live.drawn")
    live.evaluate(
        "async live => { while (stale.has(live)) await new Promise(requestAnimationFrame); await live.drawing }"
    )
    live.evaluate("live => live.views[0].ready")
    return live


def column(table, position):
    return [
        each.rstrip("*~") for each in table.locator(f"tbody tr:visible > :nth-child({position + 1})").all_inner_texts()
    ]


@pytest.mark.parametrize("page", [PHONE | {"java_script_enabled": False}], indirect=True)
def test_the_page_is_complete_without_scripts(page, typical, tmp_path):
    visit(page, typical, tmp_path)
    assert "seer" in page.locator(".verdict").inner_text()
    assert not page.locator("#explorer").is_visible()
    text = page.inner_text("body")
    for result in typical.results():
        assert result.variant in text
        assert all(f"{100 * value:.2f}" in text for value in result.metrics.values())
    assert "✓ tag" in page.locator(".example").first.inner_text()

    colour = looks(result.variant for result in typical.results())["steady"].colour
    charts = page.locator("figure svg").all()
    assert len(charts) == 4
    for chart in charts:
        assert chart.bounding_box()["height"] > 200
        assert "steady" in chart.text_content()
        assert chart.locator(f"[style*='{colour.lower()}']").count() > 2  # more than its key in the legend
    assert len(html_of(typical)) < 1_000_000


@pytest.mark.parametrize("page", [LAPTOP, PHONE], indirect=True, ids=["laptop", "phone"])
def test_the_controls_work_offline_and_show_the_recorded_figures(page, suite, tmp_path):
    visit(page, suite, tmp_path)
    assert "strong leads" in page.locator(".verdict").first.inner_text()
    explorer = page.locator("#explorer")
    for dataset, level, key in (("set3", 40, "PSP@3"), ("set1", 0, "nDCG@3")):
        for name, value in {"dataset": dataset, "level": f"{level}%", "metric": key}.items():
            explorer.locator(f"[name={name}]").select_option(value)
        chosen = [each for each in suite.results() if (each.dataset, each.reveal) == (dataset, level)]
        recorded = {each.variant: f"{100 * each.metrics[key]:.2f}" if each.metrics else each.status for each in chosen}
        assert dict(zip(column(explorer, 0), column(explorer, 1), strict=True)) == recorded

    explorer.get_by_role("button", name="Fit time").click()
    assert column(explorer, 4) == ["100 ms", "1 s", "3 s", "9 s"]
    overall = page.locator("table").first
    overall.get_by_role("button", name="Time").click(click_count=2)
    assert column(overall, 0) == ["strong", "twin", "weak", "quitter"]

    live = drawn(explorer.locator("figure"))
    position = live.evaluate(POSITION, [0, float(recorded["weak"])])
    reading = f"weak. nDCG@3 (%): {recorded['weak']}"
    if page.viewport_size == PHONE["viewport"]:
        page.touchscreen.tap(*position)
    else:
        page.mouse.move(*position)
    page.get_by_text(reading).first.wait_for(timeout=10_000)

    explorer.locator(".learners").get_by_label("weak").uncheck()
    assert page.locator("tr:visible", has_text="weak").count() == 0
    for figure in (explorer.locator("figure"), page.locator("[data-chart=set0-levels]")):
        assert {text.partition(".")[0] for text in drawn(figure).evaluate(POINT_TEXTS)} == {"strong", "twin", "quitter"}
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert (page.errors, page.refused) == ([], [])


def test_hostile_names_stay_text_in_every_chart_and_table(page, hostile, tmp_path):
    visit(page, hostile, tmp_path)
    assert page.locator("body script").count() == 3  # the data, the chart library and the controls
    for place in ("#explorer tbody th", "#explorer .learners label", "tbody th", ".label", "svg text"):
        assert set(made.HOSTILE[:4]) <= {each.removeprefix("✓ ") for each in page.locator(place).all_text_contents()}
    for figure in page.locator("figure").all():
        texts = drawn(figure).evaluate(POINT_TEXTS)
        assert all(any(text.startswith(name) for text in texts) for name in made.HOSTILE[:4])
    assert (page.errors, page.refused) == ([], [])

    with page.expect_download() as download:
        page.get_by_text("Save as SVG").first.click()
    assert download.value.suggested_filename == "script-alert-1-script-levels.svg"
    assert "Labels revealed" in ElementTree.parse(download.value.path()).getroot().itertext()


def test_an_empty_folder_still_gives_a_page(folder):
    assert "<h1>No results yet</h1>" in render_html(folder)
