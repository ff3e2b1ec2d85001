"""The page, in a real browser."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre
from dre.limits import MAX_COLUMNS
from dre.reports import summary

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def wide_report():
    rng = np.random.default_rng(0)
    real, synthetic = (pd.DataFrame(rng.normal(size=(300, 200))).add_prefix("column ") for _ in range(2))
    return dre.evaluate(
        *(
            table.assign(**{MARKUP: [MARKUP] * count + ["b" * 200] * (300 - count)})
            for table, count in ((real, 50), (synthetic, 250))
        )
    )


@pytest.mark.parametrize("width", [1280, 375])
@pytest.mark.parametrize("which", ["passing_report", "failing_report", "wide_report"])
def test_the_page_opens_with_no_error_request_or_overflow(browser, request, tmp_path, which, width):
    report, problems = request.getfixturevalue(which), []
    report.save(tmp_path)
    address = (tmp_path / "report.html").as_uri()
    page = browser.new_page(viewport={"width": width, "height": 800})
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: problems.append(message))
    page.on("request", lambda sent: sent.url == address or problems.append(sent.url))
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert not problems
    assert page.locator(".headline .badge").inner_text().lower() == report.verdict.status
    assert page.locator(".score").inner_text() == f"{report.utility.score:.3f}"
    assert (
        page.locator(".card h3").all_inner_texts()[0] == max(report.columns, key=lambda c: (c.blame, c.divergence)).name
    )
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    if width > 1_000:
        assert page.locator("#verdict").bounding_box()["height"] < 700
    page.close()


def test_the_report_shows_in_a_notebook(browser, failing_report):
    page = browser.new_page()
    page.set_content(failing_report._repr_html_())
    assert page.frame_locator("iframe").locator(".headline .badge").inner_text() == "FAIL"


def test_the_page_does_not_grow_with_the_rows(rng):
    small, large = (len(dre.evaluate(*rng.normal(size=(2, rows, 3))).to_html()) for rows in (500, 20_000))
    assert large < 1.1 * small < 100_000


def opened(browser, html, width=375, **options):
    page = browser.new_page(viewport={"width": width, "height": 700}, **options)
    page.set_content(html)
    return page


@pytest.mark.parametrize("width", [1280, 375])
def test_the_first_screen_has_the_checks_the_tables_and_a_remedy(browser, failing_report, width):
    page = opened(browser, failing_report.to_html(), width)
    assert page.locator(".tiles b").all_text_contents() == [each.name for each in failing_report.verdict.checks]
    assert "3,000 rows" in page.locator(".compared").inner_text()
    box = page.locator(".findings li").first.bounding_box()
    assert box["y"] + box["height"] < 700


def test_every_link_within_the_page_leads_somewhere(browser, failing_report):
    page = opened(browser, failing_report.to_html())
    targets = page.eval_on_selector_all("a[href^='#']", "links => links.map(each => each.hash.slice(1))")
    assert len(targets) > 15
    assert [each for each in targets if not page.locator(f"#{each}").text_content().strip()] == []


def test_a_column_is_found_by_name_among_hundreds(browser, wide_report, tmp_path):
    wide_report.save(tmp_path)
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    page.click("#find summary")
    page.get_by_role("link", name="column 177", exact=True).click()
    assert page.locator(".card:target h3").inner_text() == "column 177"
    assert page.locator(".card:target .bars").is_visible()


def test_bars_survive_high_contrast_and_the_dark_theme_is_dark(browser, failing_report):
    def style(page, selector, name):
        return page.eval_on_selector(selector, f"each => getComputedStyle(each).{name}")

    page = opened(browser, failing_report.to_html(), forced_colors="active")
    assert style(page, ".bars i", "backgroundColor") == "rgb(0, 114, 178)"
    assert "gradient" in style(page, ".bars u", "backgroundImage")
    assert (
        style(opened(browser, failing_report.to_html(), color_scheme="dark"), "body", "backgroundColor")
        == "rgb(20, 24, 29)"
    )


def test_print_opens_the_folds_but_leaves_out_unused_models(browser, failing_report):
    page = opened(browser, failing_report.to_html(), 800)
    assert not page.locator("#measures table").is_visible()
    page.emulate_media(media="print")
    assert page.locator("#measures table").bounding_box()["height"] > 100
    assert page.locator("#models .unprinted").evaluate("each => getComputedStyle(each).display") == "none"


def test_a_published_report_links_to_its_index_and_its_earlier_versions(
    browser, failing_report, passing_report, tmp_path
):
    store = dre.Store(tmp_path)
    store.publish(failing_report, "a census #1", "may?", {"real": "1", "synthetic": "2"})
    last = store.publish(passing_report, "a census #1", "june", {"real": "1", "synthetic": "3"})
    page = browser.new_page(viewport={"width": 375, "height": 700})
    page.goto(Path(store.locate(last)).as_uri())
    page.get_by_role("link", name="may? v1").click()
    assert page.locator(".headline .badge").inner_text() == "FAIL"
    page.get_by_role("link", name="All versions of").click()
    assert page.locator(":target").inner_text() == "a census #1"
    assert (page.locator("svg circle").count(), page.locator("svg").text_content().count("pass mark 0.99")) == (2, 1)
    assert summary.reason(failing_report) in page.locator("table").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_comparison_has_each_verdicts_reason_and_the_holdout(browser, real, fresh, flawed, tmp_path):
    candidates, path = {MARKUP: flawed[:1_000], "copy": real[:1_000]}, tmp_path / "page.html"
    table = dre.compare(real[:1_000], candidates, holdout=fresh[:1_000], page=path, models="tables", permutations=19)
    assert (type(table), table["name"].tolist()) == (pd.DataFrame, ["copy", MARKUP])
    assert (table["reason"][0].startswith("Copying is flagged"), table["holdout_score"].min() > 0.99) == (True, True)
    page = opened(browser, path.read_text())
    assert all(each in page.locator("table").inner_text() for each in (*table["reason"], MARKUP))
    assert (page.locator("img").count(), page.evaluate("document.documentElement.scrollWidth")) == (0, 375)


def test_the_page_of_the_widest_table_stays_under_its_limit(failing_report):
    first = failing_report.columns[0]
    bars = [first.histogram[0].model_copy(update={"label": f"{number:060}"}) for number in range(32)]
    columns = [
        first.model_copy(update={"name": f"a column with a long name, {number}", "histogram": bars})
        for number in range(MAX_COLUMNS)
    ]
    assert (
        len(failing_report.model_copy(update={"columns": failing_report.columns + columns}).to_html().encode())
        < 1_500_000
    )
