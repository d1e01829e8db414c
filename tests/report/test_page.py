"""index.html, in a real browser."""

import gzip
import json
import re
import shutil

import pytest
from edited_torch import shell
from reported_suite import AWKWARD

from gemmcheck.report.overview import Overview
from gemmcheck.report.page import render
from gemmcheck.support.files import FIXTURES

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

    def open_report(folder, fragment="", **settings):
        page, address = browser.new_page(**settings), (folder / "index.html").as_uri()
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: request.url.startswith(address) or trouble.append(request.url))
        page.goto(address + fragment)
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


@pytest.fixture
def released(visit, tmp_path):
    """Opens the page of a real run, after `edit` has been at its results."""

    def open_run(name, edit=lambda run: None, **settings):
        run = json.loads(gzip.decompress((FIXTURES / f"released/results_{name}.json.gz").read_bytes()))
        edit(run)
        (tmp_path / "index.html").write_text(render(Overview(run)), encoding="utf-8")
        return visit(tmp_path, **settings)

    return open_run


def test_wrong_results_come_first_and_costs_give_their_own_figure(released):
    page = released("emulated")
    assert page.locator("#new h3").first.inner_text().startswith("wrong-result")
    assert "at least 5%" not in page.content()


def test_the_worst_slowdown_leads_and_the_grid_shows_it(released):
    page = released("timings")
    expect(page.locator("#new pre").first).to_contain_text("+45.92%")
    page.check("#trouble")
    expect(page.locator("#shown")).to_contain_text("problems: 6,")
    expect(page.locator("#detail")).to_contain_text("+45.92%")
    expect(page.locator("#detail code").last).to_contain_text("--gemm-baseline")


def grid_state(page):
    controls = page.input_value("#backend"), page.input_value("#search"), page.is_checked("#trouble")
    return *controls, page.inner_text("#shown"), page.inner_text("#detail .place")


def test_every_view_has_an_address_that_survives_reload_and_back(released, browser):
    page = released("timings")
    steps = [
        lambda: page.check("#trouble"),
        lambda: page.locator("#search").press_sequentially("bf16"),
        lambda: page.locator("#grid").press("ArrowDown"),
        lambda: page.click("nav a[href='#known']"),
        lambda: page.locator("#new .place a").last.dispatch_event("click"),
        lambda: page.select_option("#backend", "aten"),
    ]
    states = [grid_state(page)]
    for step in steps:
        step()
        page.wait_for_timeout(50)
        states.append(grid_state(page))
        page.reload()
        assert grid_state(page) == states[-1]
        if "?" in page.url:
            other = browser.new_page()
            other.goto(page.url)
            assert grid_state(other) == states[-1]
    assert len(set(states)) == len(states) - 1
    for state in reversed(states[:-1]):
        page.go_back()
        page.wait_for_timeout(50)
        assert grid_state(page) == state


def test_an_entrys_address_opens_it(visit, mixed):
    page = visit(mixed.report, "#known-template-reads-ignored-bias")
    expect(page.locator("#known p.place")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("text", "problems"), [("f16", 3), ("bf16", 3), ("mm", 2), ("bmm F16", 1), ("2048x2048", 2), ("204", 0)]
)
def test_the_filter_matches_whole_terms(released, text, problems):
    page = released("timings")
    page.fill("#search", text)
    expect(page.locator("#shown")).to_contain_text(f"problems: {problems},")


def test_the_filter_takes_a_setting_and_points_to_other_backends(released):
    page = released("timings")
    page.fill("#search", "block_n = 32")
    assert {label.split("x")[1] for label in page.text_content("#grid canvas").split()} == {"32"}
    expect(page.locator("#elsewhere")).to_be_hidden()
    page.fill("#search", "aten addmm")
    page.click("#elsewhere button:has-text('aten: 1 problem')")
    expect(page.locator("#detail .place")).to_contain_text("aten on addmm")


def test_labels_are_distinct_and_arrow_keys_skip_blank_cells(released):
    page = released("emulated")
    labels = page.text_content("#grid canvas").split()
    assert len(set(labels)) == len(labels) > 30
    for key in ["ArrowRight"] * 6 + ["ArrowDown", "ArrowRight"] * 6 + ["ArrowLeft", "ArrowUp"] * 6:
        page.locator("#grid").press(key)
        assert " on " in page.inner_text("#detail .place")


def test_known_issues_are_not_called_failed_and_deselected_tests_are_counted(visit, project):
    source = "from reported_suite import test_known, test_right, test_wrong"
    project.write(source).run("-k", "not wrong", "-n2")
    page = visit(project.report)
    expect(page.locator("header")).to_contain_text("2 with a known issue")
    expect(page.locator("header")).not_to_contain_text("failed")
    expect(page.locator("#gaps")).to_contain_text("2 tests deselected")


def test_a_list_that_is_cut_says_so(released):
    def repeat(run):
        run["tests"] *= 20

    expect(released("emulated", repeat).locator("#new article").first).to_contain_text(
        "Another 69 are left out"
    )


def test_copied_resets(visit, mixed):
    button = visit(mixed.report).locator("#new button").first
    button.click()
    expect(button).not_to_have_text("Copy")
    expect(button).to_have_text("Copy")


@pytest.mark.parametrize("width", [1280, 390])
def test_the_timings_and_the_details_need_no_sideways_scrolling(released, width):
    page = released("timings", viewport={"width": width, "height": 800})
    for selector in ("html", ".table", "#detail"):
        assert page.locator(selector).evaluate("node => node.scrollWidth - node.clientWidth") == 0


@pytest.mark.slow
def test_a_finding_of_a_real_run_shows_its_source_lines_and_its_script(visit, tmp_path):
    command = "gemmcheck run -k ping-pong-reads-cross-barrier --gemm-target gfx942 --gemm-report out"
    assert shell(command, tmp_path).returncode == 0
    page = visit(tmp_path / "out")
    for section in ("#known", "#detail"):
        text = page.text_content(section)
        assert re.search(r"source line \d+: .*tl\.", text)
        assert "def triton_mm(" in text
        assert "ASTSource(" in text
