"""The page, in a real browser."""

import numpy as np
import pandas as pd
import pytest

import dre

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
