"""What a reader should see first. The page, the terminal and Prefect's artifacts all start from this."""

from dataclasses import dataclass

from dre.checks.scorecard import Scorecard
from dre.reports.schema import ReportData
from dre.rule_of_five import percent
from dre.words import listed

_HEADLINES = {
    "pass": "This release can stand in for the real table.",
    "fail": "This release cannot stand in for the real table.",
    "inconclusive": "These tables do not show whether the release can stand in for the real table.",
}
_ADVICE = {
    "absent": "Add the column, or exclude it if it is meant to be left out.",
    "empty": "Check how this column is typed and exported.",
    "constant": "Check how this column is typed and exported.",
    "lost levels": "Make the synthesizer keep these levels, for example by conditioning on the column.",
    "invented levels": "Restrict the column to the real levels, spelled the same way.",
    "missing values": "Synthesize missing values as a state of their own instead of filling them in.",
    "unrounded": "Round the column as the real table does.",
}
_OF_WHOLES = "Synthesize each person as a whole, with every row given that person's parent rows and other rows."
_OF_STEPS = "Use a sequential synthesizer, which draws each step given those before it."
_OF_KEYS = "Give each synthetic row a key of its own, and draw every child from a parent that exists."
_STRUCTURE_ADVICE = {
    **dict.fromkeys(("orphans", "no parent", "repeated key"), _OF_KEYS),
    **dict.fromkeys(("monotone", "even steps", "running total", "steps"), _OF_STEPS),
    "count": "Model the number of rows that each parent has.",
    "constant": "Draw this column once for each person, and repeat it in their rows.",
    "lookup": "Pass the lookup table on as it is.",
}


@dataclass(frozen=True)
class Point:
    finding: str
    advice: str


def title(report: ReportData) -> str:
    if report.dataset is None:
        return report.provenance.synthetic.file_name or "Synthetic release"
    return f"{report.dataset} / {report.release} v{report.version}"


def headline(report: ReportData) -> str:
    """A pass that leaves out fidelity or rules holds for less than every use, and must say so."""
    required = {check.name for check in report.verdict.checks if check.required}
    if report.verdict.status != "pass" or not required or {"fidelity", "rules"} <= required:
        return _HEADLINES[report.verdict.status]
    if "purposes" in required:
        return "This release can stand in for the real table in the named analyses and subgroups only."
    return f"This release passes the {listed(sorted(required))} {'check' if len(required) == 1 else 'checks'} only."


def main_findings(report: ReportData, count: int = 3) -> list[Point]:
    points = []
    check = next((each for each in report.verdict.checks if each.name == "disclosure"), None)
    if report.disclosure and check and check.status == "fail":
        points.append(Point(check.reasons[0], " ".join(["Do not publish it.", *report.disclosure.remedies[:1]])))
    elif report.copying.flagged:  # An older report has no remedies.
        points.append(Point("The release copies real rows or values.", "Do not publish it."))
    points += [Point(found.description, _ADVICE[found.fault]) for found in report.findings if found.severe]
    # Findings of one kind have one remedy, so each kind is given once.
    structure: dict[str, str] = {}
    for each in report.structure:
        structure.setdefault(_STRUCTURE_ADVICE.get(each.fault, _OF_WHOLES), each.description)
    points += [Point(finding, advice) for advice, finding in structure.items()][: count - 1]
    points += [
        Point(str(rule), "Make the synthesizer keep this rule, or drop the rows that break it.")
        for rule in report.rules[:1]
        if rule.severe
    ]
    points += [
        Point(f"The effect of {each.term} differs in “{fit.formula}”.", "Do not use the release for this analysis.")
        for fit in report.analyses
        for each in fit.coefficients
        if each.differs
    ][:1]
    if giveaway := report.giveaway:
        names, rest = listed(giveaway.columns), giveaway.score_without
        finding = f"{names} {'gives' if len(giveaway.columns) == 1 else 'give'} the release away."
        without = f" The other columns score at most {rest.score:.3f}." if rest else ""
        points.append(Point(finding + without, "Mend this first: it hides every smaller fault."))
    mild = [
        Point(found.description, _ADVICE[found.fault])
        for found in report.findings
        if not found.severe and (found.share or 0) >= 0.005
    ]
    regions = [
        Point(
            f"Too {'few' if region.fault == 'missing' else 'many'} rows where {region.description}.",
            "Model these columns together."
            if len(region.columns) > 1
            else "Match this column's distribution more closely.",
        )
        for region in report.regions
    ]
    points += mild[:1] + regions[:1]
    blamed = sorted((column for column in report.columns if column.blame >= 0.1), key=lambda column: -column.blame)[:3]
    if blamed and not giveaway:
        is_own = sum(column.own for column in blamed) >= sum(column.relations for column in blamed)
        shares = listed([f"{column.name} ({percent(column.blame)})" for column in blamed])
        advice = (
            "Compare the distributions below."
            if is_own
            else "The fault is in fine detail or in relations with other columns."
        )
        points.append(Point(f"The largest shares of the difference lie in {shares}.", advice))
    return (points + regions[1:] + mild[1:])[:count]


def measure_rows(report: ReportData) -> list[tuple[str, ...]]:
    """Each measure's name and value, then the holdout's value if there is one."""
    columns = [_measures(card) for card in (report, report.holdout) if card]
    rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    if report.units and report.units.are_whole:
        rows[:1] = [
            ("Score of whole units", *rows[0][1:]),
            ("Score of single rows", str(report.units.row_utility), *[""] * (len(columns) - 1)),
        ]
    return rows


def _measures(card: Scorecard) -> dict[str, str]:
    found, usual = card.divergences, card.propensity
    at_least = "over " if found.low_overlap else ""
    return {
        "Score": str(card.utility),
        "Two-sample test, p-value": f"{card.test.p_value:.2g}",
        "Copied rows": "not measurable" if card.copying.share is None else percent(card.copying.share),
        "Jensen-Shannon (bits)": f"{found.jensen_shannon:.4f}",
        "Total variation": f"{found.total_variation:.3f}",
        "Hellinger": f"{found.hellinger:.3f}",
        "KL (nats)": f"{at_least}{found.kl:.3f}",
        "Pearson": f"{at_least}{found.pearson:.3f}",
        "pMSE": f"{usual.pmse:.5f}",
        "pMSE ratio": f"{usual.pmse_ratio:.1f}",
        "SPECKS": f"{usual.specks:.3f}",
        "Correctly classified": f"{usual.percent_correct:.1f}%",
        "AUC": f"{usual.auc:.3f}",
        "KL by nearest neighbours": "not measurable"
        if usual.nearest_neighbour_kl is None
        else f"{usual.nearest_neighbour_kl:.3f}",
    }
