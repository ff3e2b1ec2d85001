"""What goes where on the page, and how much of it fits."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dre.checks.fidelity.blame import ColumnResult
from dre.checks.fidelity.distributions import Bar
from dre.checks.fidelity.divergences import divergence_terms
from dre.checks.registry import CHECKS
from dre.columns.matching import canonical_order
from dre.reports.points import cost_of, status_of
from dre.reports.schema import ReportData

# These keep the page of a table with thousands of columns under 1.5 MB.
MAX_CARDS, MAX_BARS, MAX_FINDINGS = 600, 3_000, 200
WHOLE_CARDS, OPEN_CARDS = 30, 6
TREND_LENGTH = 40
MIN_MARKED_BITS = 0.002  # A bar's gap is put in bold from here.


class Card(NamedTuple):
    """`number` is the column's position in the report."""

    number: int
    column: ColumnResult
    cost: float
    bars: list[Bar]


def is_blamed(report: ReportData) -> bool:
    """A release that passes may still differ a little, but no column is then held up as its fault."""
    return status_of(report, "fidelity") != "pass" and any(column.blame for column in report.columns)


def column_cards(report: ReportData) -> list[Card]:
    """The worst first. Among very many, the better ones keep only their bars that differ most."""
    faulty = {name for rule in report.rules if rule.severe for name in rule.columns}
    faulty |= {found.column for found in report.findings if found.severe}
    used = sorted(
        ((number, column) for number, column in enumerate(report.columns) if column.used),
        key=lambda each: (-each[1].blame, each[1].name not in faulty, -(each[1].divergence or 0)),
    )[:MAX_CARDS]
    room, cards = MAX_BARS // max(len(used), 1), []
    for place, (number, column) in enumerate(used):
        bars, gaps = column.histogram, _gaps(column.histogram)
        shown = heapq.nlargest(len(bars) if place < WHOLE_CARDS else room, range(len(bars)), key=gaps.__getitem__)
        cards.append(
            Card(number, column, cost_of(column, report) * is_blamed(report), [bars[k] for k in sorted(shown)])
        )
    return cards


def n_open_cards(report: ReportData) -> int:
    return OPEN_CARDS if is_blamed(report) else OPEN_CARDS // 2


def by_name(report: ReportData, cards: Sequence[Card]) -> list[tuple[int, ColumnResult, bool]]:
    """Every column in alphabetical order, with its position and whether it has a card."""
    numbers = {card.number for card in cards}
    listed = [(number, column, number in numbers) for number, column in enumerate(report.columns)]
    return sorted(listed, key=lambda each: canonical_order(each[1].name))


def worst_bar(bars: Sequence[Bar]) -> int | None:
    gaps = _gaps(bars)
    return int(np.argmax(gaps)) if max(gaps) >= MIN_MARKED_BITS else None


def _gaps(bars: Sequence[Bar]) -> list[float]:
    real, synthetic = np.array([(bar.real_share, bar.synthetic_share) for bar in bars]).reshape(-1, 2).T
    return divergence_terms(real, synthetic).tolist()


def distinct(labels: Iterable[str]) -> Iterator[str]:
    """Long labels are shortened in the report. Those that then look alike are numbered."""
    labels, seen = list(labels), Counter[str]()
    for label in labels:
        seen[label] += 1
        yield f"{label} ({seen[label]})" if labels.count(label) > 1 else label


def failing_first(report: ReportData) -> list[str]:
    """The checks, in the order of their parts of the page."""
    return sorted(CHECKS, key=lambda name: status_of(report, name) != "fail")


def sections(report: ReportData) -> list[tuple[str, str]]:
    """The id and the name of each part of the page that has something to show."""
    by_check: dict[str, list[tuple[str, str, object]]] = {
        "fidelity": [
            ("columns", "Columns", True),
            ("pairs", "Pairs", True),
            ("regions", "Missing or invented rows", True),
        ],
        "rules": [("rules", "Broken rules", report.rules)],
        "structure": [("structure", "People and tables", report.units)],
        "purposes": [("coefficients", "Coefficients", report.analyses), ("subgroups", "Subgroups", report.subgroups)],
    }
    parts: list[tuple[str, str, object]] = [("selection", "Repair", report.selection)]
    parts += [("checks", "Reasons", report.verdict.checks)]
    parts += [each for name in failing_first(report) for each in by_check.get(name, [(name, name.capitalize(), True)])]
    parts += [
        ("history", "Earlier versions", report.history[1:]),
        ("details", "Weights, measures and provenance", True),
    ]
    return [(section, name) for section, name, content in parts if content]


def trend_entries(reports: Sequence[ReportData]) -> list[dict[str, Any]]:
    return [
        {"release": each.release, "version": each.version, "utility": each.utility, "status": each.verdict.status}
        for each in reports[-TREND_LENGTH:]
    ]
