"""Self-contained pages, rendered from reports alone. They hold no script and load nothing."""

from collections.abc import Sequence
from functools import cache
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape

from dre.checks.registry import CHECKS
from dre.reports import summary
from dre.reports.schema import ReportData
from dre.rule_of_five import percent
from dre.words import listed

CLOSING_PANELS = ("measures", "models", "history", "provenance")
HEAT_MAP_COLUMNS = 12


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("dre.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": percent, "listed": listed, "segment": lambda name: quote(name, safe="")}
    templates.globals["summary"] = summary
    return templates


def report_page(report: ReportData) -> str:
    paired = list(dict.fromkeys(name for pair in report.pairs for name in pair.columns))[:HEAT_MAP_COLUMNS]
    heat = {order: pair.divergence for pair in report.pairs for order in (pair.columns, pair.columns[::-1])}
    columns = sorted((c for c in report.columns if c.used), key=lambda c: (-c.blame, -(c.divergence or 0)))
    page = _templates().get_template("report.html")
    return page.render(
        report=report, checks=CHECKS, closing_panels=CLOSING_PANELS, columns=columns, paired=paired, heat=heat
    )


def notebook_frame(report: ReportData) -> str:
    """In a frame, so that the page's styles and the notebook's leave each other alone."""
    return f'<iframe sandbox srcdoc="{escape(report_page(report))}" style="width:100%;height:720px;border:0"></iframe>'


def index_page(versions: Sequence[object]) -> str:
    """Each version has a `dataset`, `release`, `number` and `report`. The last stands first under its data set."""
    return _templates().get_template("index.html").render(versions=versions)
