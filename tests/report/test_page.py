"""index.html, in a real browser."""

import shutil

import pytest
from reported_suite import AWKWARD

from gemmcheck.report.overview import Overview
from gemmcheck.report.page import render

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a report. The page must log no error and load nothing else."""
    trouble = []

    def open_report(folder, **settings):
        page, address = browser.new_page(**settings), (folder / "index.html").as_uri()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: request.url == address or trouble.append(request.url))
        page.goto(address)
        return page

    yield open_report
    for context in browser.contexts:
        context.close()
    assert trouble == []


def test_what_is_new_and_what_to_do_come_first_even_without_scripts(visit, mixed):
    page = visit(mixed.report, java_script_enabled=False)
    expect(page.locator("h1")).to_have_text("Failed: 4 new findings, 3 failed tests")
    first = page.locator("#new article").first
    expect(first).to_be_in_viewport()
    expect(first).to_contain_text("What to do")
    expect(first.locator("code")).to_have_text("gemmcheck check mm-f16-33x16x16 --config BLOCK_M=16,kpack=2")


def test_text_stays_text(visit, mixed):
    page = visit(mixed.report)
    assert page.locator("#typed").count() == 0
    for section in ("#new", "#detail", "#gaps", "#notes"):
        assert AWKWARD in page.locator(section).text_content()


def test_the_picture_is_dark_only_where_elements_are_wrong(visit, mixed):
    opacity = """canvas => [[40, 40], [120, 40], [40, 120], [120, 120]].map(
        ([x, y]) => canvas.getContext("2d").getImageData(x, y, 1, 1).data[3])"""
    assert visit(mixed.report).locator("#new canvas").evaluate(opacity) == [0, 255, 0, 0]


def test_a_click_or_an_arrow_key_shows_a_result_and_its_command(visit, mixed):
    page = visit(mixed.report)
    page.locator("#grid canvas").click(position={"x": 200, "y": 104 + 17 + 8})
    expect(page.locator("#detail .place")).to_contain_text("on mm-f16-65x16x16")
    for key in ["ArrowLeft"] * 4 + ["ArrowRight", "ArrowDown"]:
        page.keyboard.press(key)
    expect(page.locator("#detail b")).to_have_text("unchecked")
    command = "gemmcheck check bmm-f16-2x8x8x8 --config BLOCK_M=32,kpack=2"
    page.locator("#detail button").click()
    assert page.evaluate("getSelection().toString()") == command


def test_filters_narrow_the_grid(visit, mixed):
    page = visit(mixed.report)
    expect(page.locator("#shown")).to_have_text("problems: 5, candidates: 4, results: 20")
    page.check("#trouble")
    expect(page.locator("#shown")).to_have_text("problems: 4, candidates: 4, results: 16")
    page.fill("#search", "ADDMM kpack2")
    expect(page.locator("#shown")).to_have_text("problems: 1, candidates: 2, results: 2")
    page.fill("#search", "no such thing")
    expect(page.locator("#detail")).to_be_hidden()


def test_the_slower_case_leads_the_timings_with_its_history(visit, slower):
    row = visit(slower.report).locator("#baseline tbody tr").first
    expect(row.locator("b")).to_have_text("slower")
    assert len(row.locator("polyline").get_attribute("points").split()) == 3


def test_a_phone_needs_no_sideways_scrolling(visit, mixed, slower):
    for project in (mixed, slower):
        page = visit(project.report, viewport={"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_50000_results_are_all_there_in_a_page_of_few_elements(visit, mixed, tmp_path):
    run = mixed.results
    [result] = run["tests"][0]["results"]
    candidates = [result["candidates"][0] | {"name": f"tile{number}"} for number in range(50)]
    many = [result | {"problem": f"mm-f16-{size}x8x8", "candidates": candidates} for size in range(1000)]
    run["tests"] = [run["tests"][0] | {"results": many}]
    (tmp_path / "index.html").write_text(render(Overview(run)), encoding="utf-8")
    page = visit(tmp_path)
    expect(page.locator("#shown")).to_have_text("problems: 1,000, candidates: 50, results: 50,000")
    assert page.locator("*").count() < 200
    page.fill("#search", "999x8x8 tile49")
    expect(page.locator("#detail .place")).to_have_text("tile49 on mm-f16-999x8x8")
