"""What the commands print. Results go to standard output, progress to standard error."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from dre.rule_of_five import percent

if TYPE_CHECKING:
    from dre.reports.ranking import Standing
    from dre.reports.report import Report
    from dre.reports.schema import HistoryEntry

_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}


def plain(text: str, style: str = "") -> Text:
    """Names and labels stay text: no markup, and no control character that a terminal would obey."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text), style)


def say(text: str) -> None:
    Console(stderr=True).print(plain(text), soft_wrap=True)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal; elsewhere a line for each new step."""
    console, seen = Console(stderr=True), set[str]()

    def log(step: str) -> None:
        if (kind := re.sub(r"\d+", "", step)) not in seen:
            seen.add(kind)
            say(f"dre: {step}")

    if not console.is_terminal:
        yield log
        return
    with console.status("starting") as status:
        yield lambda step: status.update(plain(step))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(plain(cell, _STYLES.get(cell, "")) for cell in row))
    return table


def show_report(report: Report, location: str | None) -> None:
    from dre.reports import summary
    from dre.reports.points import main_findings

    console, status = Console(), report.verdict.status
    label = summary.title(report) + (" (simulated data)" if report.provenance.simulated else "")
    console.print(plain(status.upper(), _STYLES[status]) + plain(f"  {label}\n{summary.headline(report)}", "default"))
    for reason in report.verdict.reasons:
        console.print(plain(f"  - {reason}"))
    if (units := report.units) and units.column:
        console.print(
            plain(f"  Units by {units.column}: {units.real:,} real, {units.synthetic:,} synthetic.", "default")
        )
    if checks := report.verdict.checks:
        console.print()
        statuses = ((each.name, each.status, "" if each.required else "not required") for each in checks)
        console.print(_table(["Check", "Status", ""], statuses))
    if points := main_findings(report):
        console.print("\nMain findings", style="bold")
    for number, point in enumerate(points, 1):
        console.print(plain(f"  {number}. {point.finding} {point.advice}"))
    if report.selection:
        console.print("\nRepair", style="bold")
        for sentence in summary.repair_notes(report):
            console.print(plain(f"  {sentence}"))
        console.print()
        console.print(_table(["Rows", "Score", "Verdict", ""], summary.trial_rows(report)))
    if failed := sum(not model.converged for model in report.models):
        console.print(plain(f"\n{failed} models did not converge and were left out."))
    console.print()
    console.print(
        _table(["Measure", "Release", "Real holdout"][: 3 if report.holdout else 2], summary.measure_rows(report))
    )
    if location:
        console.print(plain(f"\nReport: {location}"), soft_wrap=True)


def _copied(share: float | None, flagged: bool | None = None) -> str:
    return ("not measurable" if share is None else percent(share)) + (" FLAGGED" if flagged else "")


def show_ranking(standings: Sequence[Standing], page: Path | None) -> None:
    rows = (
        (
            f"{each.rank}{' (tie)' if each.tied else ''}",
            each.name + (f" (lacks {', '.join(each.absent_columns)})" if each.absent_columns else ""),
            str(each.utility),
            f"{each.discrepancy:.4f}",
            _copied(each.copying_share, each.copying_flagged),
            each.status,
        )
        for each in standings
    )
    Console().print(_table(["Rank", "Release", "Score", "Discrepancy", "Copied", "Verdict"], rows))
    Console().print()
    for each in standings:
        Console().print(plain(f"{each.name}: {each.reason}"))
    if (possible := standings[0].holdout_score) is not None:
        Console().print(plain(f"The real holdout scores {possible:.3f}."))
    if lacked := dict.fromkeys(name for each in standings for name in each.absent_columns):
        Console().print(plain(f"Every score leaves out {', '.join(lacked)}. The verdicts cover all columns."))
    if page:
        Console().print(plain(f"\nPage: {page}"), soft_wrap=True)


def show_history(entries: Sequence[HistoryEntry]) -> None:
    rows = (
        (
            f"{each.release} v{each.version}",
            each.created[:16].replace("T", " "),
            str(each.utility),
            _copied(each.copying_share),
            each.status,
        )
        for each in entries
    )
    console = Console()
    console.print(_table(["Release", "Evaluated (UTC)", "Score", "Copied", "Verdict"], rows))
    if len(entries) > 1:
        console.print(plain(f"\nSince {entries[-2].release} v{entries[-2].version}:", "bold"))
        for change in entries[-1].changes or ["No change beyond noise."]:
            console.print(plain(f"  {change}"))
