"""Self-contained pages, rendered from reports alone. They hold no script and load nothing."""

from collections.abc import Mapping, Sequence
from functools import cache
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape

from dre.checks.registry import CHECKS
from dre.reports import layout, summary
from dre.reports.points import main_findings
from dre.reports.schema import ReportData
from dre.rule_of_five import percent
from dre.words import listed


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
    templates.filters["minute"] = lambda moment: moment[:16].replace("T", " ")
    templates.globals |= {"summary": summary, "layout": layout, "main_findings": main_findings, "checks": CHECKS}
    return templates


def report_page(report: ReportData) -> str:
    return _templates().get_template("report.html").render(report=report)


def comparison_page(standings: Sequence[object], reports: Mapping[str, ReportData]) -> str:
    return _templates().get_template("comparison.html").render(standings=standings, reports=reports)


def notebook_frame(report: ReportData) -> str:
    """In a frame, so that the page's styles and the notebook's leave each other alone."""
    return f'<iframe sandbox srcdoc="{escape(report_page(report))}" style="width:100%;height:720px;border:0"></iframe>'


def index_page(versions: Sequence[object]) -> str:
    """Each version has a `dataset`, `release`, `number` and `report`. The last stands first under its data set."""
    return _templates().get_template("index.html").render(versions=versions)
