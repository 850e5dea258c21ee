# ruff: noqa: F811
from xml.etree import ElementTree

from tests.browser import page  # noqa: F401
from tests.report import made
from xbench.report import render_html
from xbench.report.palette import looks


def visit(page, folder, tmp_path):
    (tmp_path / "report.html").write_text(render_html(folder), encoding="utf-8")
    page.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())
    assert (page.errors, page.refused) == ([], [])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_page_works_offline_in_a_browser(page, typical, tmp_path):
    visit(page, typical, tmp_path)
    assert "seer" in page.locator(".verdict").inner_text()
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

    with page.expect_download() as download:
        page.get_by_text("Save as SVG").first.click()
    assert download.value.suggested_filename == "toy-levels.svg"
    assert "Labels revealed" in ElementTree.parse(download.value.path()).getroot().itertext()


def test_hostile_names_stay_text(page, hostile, tmp_path):
    visit(page, hostile, tmp_path)
    assert page.locator("script").count() == 1
    for place in ("tbody th", ".label", "svg text"):
        assert set(made.HOSTILE[:4]) <= {each.removeprefix("✓ ") for each in page.locator(place).all_text_contents()}


def test_an_empty_folder_still_gives_a_page(folder):
    assert "<h1>No results yet</h1>" in render_html(folder)
