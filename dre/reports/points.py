"""The main findings: the costliest faults, each about other columns than those before it, and each with its remedy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dre.checks.check import UNSEEN, CheckStatus
from dre.checks.fidelity.blame import ColumnResult
from dre.checks.fidelity.divergences import divergence_terms
from dre.checks.fidelity.pictures import Picture
from dre.checks.fidelity.regions import Region
from dre.features.bins import MISSING_NAME
from dre.features.heaping import FINER_STEPS
from dre.reports import advice
from dre.reports.schema import ReportData
from dre.rule_of_five import percent
from dre.words import listed

# Of two findings about one column, the one that names the cause is shown unless it explains far less.
# So each kind's cost is weighed by how much it tells the reader.
COUNTED, RULE, CLOSE_UP, REGION, VAGUE = 2.0, 1.8, 1.5, 1.0, 0.3
MIN_SHARE_OF_WORST = 0.03  # A fault that fails no check is left out if it costs less than this share of the worst.
SWAP_TOLERANCE = 0.25


@dataclass(frozen=True)
class Point:
    """`cost` is in score, and `section` is the part of the page that shows more."""

    finding: str
    advice: str
    section: str
    columns: tuple[str, ...] = ()
    cost: float = 0
    weight: float = 1
    fails: bool = False


def main_findings(report: ReportData, count: int = 3) -> list[Point]:
    """A leak comes first. A release that passes every check has no findings, whatever the models can still see."""
    floor = 1 - report.provenance.settings["min_score"]  # What fails a check costs at least what the score allows.
    found = [*_counted(report), *_rules(report), *_structure(report), *_purposes(report)]
    if status_of(report, "fidelity") != "pass" and report.utility.score < 1 - floor / 2:
        found += [*_regions(report.regions), *_columns(report), *_pairs(report)]
    elif not any(each.fails for each in found):
        found = []
    found = [replace(each, cost=max(each.cost, floor * each.fails)) for each in found]
    least = MIN_SHARE_OF_WORST * max((each.cost for each in found), default=0)
    chosen: list[Point] = []
    for point in sorted(found, key=lambda each: -each.cost * each.weight):
        is_wanted = len(chosen) < count and (point.fails or point.cost > least)
        if is_wanted and not any(_are_alike(point, each) for each in chosen):
            chosen.append(point)
    first = [*_disclosure(report), *_doubts(report)]
    return (first + sorted(chosen[: max(0, count - len(first))], key=lambda each: -each.cost))[:count]


def status_of(report: ReportData, check: str) -> CheckStatus:
    """A report of format 1 has no checks, and its verdict stands for each."""
    return next((each.status for each in report.verdict.checks if each.name == check), report.verdict.status)


def cost_of(column: ColumnResult, report: ReportData) -> float:
    """What the score of single rows loses to a column."""
    return column.blame * (1 - (report.units.row_score if report.units else report.utility.score))


def _are_alike(one: Point, other: Point) -> bool:
    if one.section == other.section == "structure":
        return one.advice == other.advice or not set(one.columns).isdisjoint(other.columns)
    shared = set(one.columns) & set(other.columns)
    return 2 * len(shared) >= min(len(one.columns), len(other.columns)) > 0 or one.finding == other.finding


def _bits(real: float, synthetic: float) -> float:
    return float(divergence_terms(np.array([real, 1 - real]), np.array([synthetic, 1 - synthetic])).sum())


def _disclosure(report: ReportData) -> Iterator[Point]:
    check = next((each for each in report.verdict.checks if each.name == "disclosure"), None)
    if report.disclosure and check and check.status == "fail":
        yield Point(check.reasons[0], " ".join(["Do not publish it.", *report.disclosure.remedies[:1]]), "disclosure")
    elif report.copying.flagged and not (check and check.status == "inconclusive"):  # An older report has no remedies.
        yield Point("The release copies real rows or values.", "Do not publish it.", "disclosure")


def _doubts(report: ReportData) -> Iterator[Point]:
    """What would settle an inconclusive verdict. The doubts that are only about size come as one."""
    if report.verdict.status != "inconclusive":
        return
    if shortfall := report.verdict.shortfall:
        remedies = ["Draw more from the synthesizer"] * bool(shortfall.synthetic)
        remedies += ["use more of the real data, if there is any"] * bool(shortfall.real)
        remedy = ", and ".join(remedies)
        larger = " If the tables hold more already, raise training_rows." * (shortfall.noun != "rows")
        yield Point(str(shortfall), f"{remedy[0].upper()}{remedy[1:]}.{larger}", "checks")
    for check in report.verdict.checks:
        reasons = [each for each in check.reasons if not (shortfall and UNSEEN in each)]
        is_open = check.status == "inconclusive" and check.required
        if is_open and check.name == "fidelity" and not shortfall and reasons[0].startswith("The score"):
            yield Point(reasons[0], "It is too near the mark for more rows to decide. Improve the release.", "columns")
        elif is_open and reasons and not (shortfall and check.name == "fidelity"):
            finding, stop, remedy = reasons[0].partition(". ")
            yield Point(finding + stop.strip(), remedy, check.name)


def _counted(report: ReportData) -> Iterator[Point]:
    columns = {column.name: column for column in report.columns}
    for found in report.findings:
        column = columns[found.column]
        gaps = next((bar for bar in column.histogram if bar.label == MISSING_NAME), None)
        remedy = advice.for_finding(found, bool(gaps and gaps.synthetic_share > gaps.real_share))
        cost = _bits(0, found.share) if found.share is not None else cost_of(column, report) or 1.0 * found.severe
        if found.fault == "missing values" and gaps:
            cost = _bits(gaps.real_share, gaps.synthetic_share)
        yield Point(found.description, remedy, "columns", (found.column,), cost, COUNTED, found.severe)


def _rules(report: ReportData) -> Iterator[Point]:
    for rule in report.rules:
        cost = _bits(rule.real_share, rule.synthetic_share)
        if advice.shows_shift(rule):  # The rows that are still in range have moved too.
            cost = max(cost, *(cost_of(each, report) for each in report.columns if each.name in rule.columns))
        yield Point(str(rule), advice.for_rule(rule), "rules", tuple(rule.columns), cost, RULE, rule.severe)


def _structure(report: ReportData) -> Iterator[Point]:
    blame = report.units.blame if report.units else []
    for found in report.structure:
        if found.synthetic_share is None:
            share = max((each.share for each in blame if each.kind == found.fault), default=0)
            cost, weight = share * (1 - report.utility.score), REGION
        else:
            cost, weight = _bits(found.real_share or 0, found.synthetic_share), COUNTED
        yield Point(found.description, advice.for_structure(found), "structure", (*found.columns,), cost, weight, True)


def _purposes(report: ReportData) -> Iterator[Point]:
    """The user named these uses, so a failed one weighs as much as a fault in the most blamed column."""
    cost = max((cost_of(column, report) for column in report.columns), default=0)
    if differing := [(fit, each) for fit in report.analyses for each in fit.coefficients if each.differs]:

        def gap(place: int) -> float:
            real, other = differing[place][1].real, differing[place][1].synthetic
            return abs(other.coefficient - real.coefficient) / (np.ptp(real.interval) or 1) if other else 0

        fit, worst = differing[max(range(len(differing)), key=gap)]
        real, other = worst.real.coefficient, worst.synthetic
        change = "cannot be estimated from the release"
        if other:
            is_reversed = (
                max(worst.real.interval[1], -other.interval[0]) < 0
                or max(other.interval[1], -worst.real.interval[0]) < 0
            )
            change = "is reversed" if is_reversed else "differs"
            change += f": {real:.2g} in the real table, {other.coefficient:.2g} in the release"
        finding = f"In “{fit.formula}”, the effect of “{worst.term}” {change}."
        more = f" {len(differing) - 1} more {'terms differ' if differing[2:] else 'term differs'}." * bool(
            differing[1:]
        )
        remedy = "Have the synthesizer draw the outcome given these terms. Until then, do not use it for this analysis."
        yield Point(finding + more, remedy, "coefficients", (), cost, COUNTED, True)
    if report.subgroups and (failed := [each for each in report.subgroups.groups if each.fails]):
        group = min(failed, key=lambda each: each.utility.score if each.utility else 0)
        where = f"Where {report.subgroups.column} is “{group.label}”, "
        # If all rows score about as low, the subgroup is not the cause.
        if not group.utility or 1 - group.utility.score > 2 * (1 - report.utility.score):
            finding = (
                f"the score is {group.utility.score:.3f}." if group.utility else "the release has hardly any rows."
            )
            remedy = "Train on more rows of this group, or synthesize it apart."
            yield Point(where + finding, remedy, "subgroups", (), cost, COUNTED, True)


def _regions(regions: Sequence[Region]) -> Iterator[Point]:
    """Where one column has too few rows in one place and too many in another, that is one finding."""
    for region in regions:
        finding = f"Too {'few' if region.fault == 'missing' else 'many'} rows where {region.description}."
        remedy, cost = advice.OF_RELATIONS if region.columns[1:] else advice.OF_DISTRIBUTION, region.divergence
        other = next((each for each in regions if each.columns == region.columns and each.fault != region.fault), None)
        if other and not region.columns[1:]:
            finding += f" Too {'few' if other.fault == 'missing' else 'many'} where {other.description}."
            shares = np.array([[region.real_share, other.real_share], [other.synthetic_share, region.synthetic_share]])
            is_mirrored = np.allclose(
                shares[0], shares[1], atol=SWAP_TOLERANCE * abs(region.real_share - region.synthetic_share)
            )
            are_codes = all(each.is_one_value for each in (region, other))
            remedy, cost = advice.OF_SWAPPED if is_mirrored and are_codes else remedy, cost + other.divergence
        if any(each and not each.columns[1:] and not each.synthetic_share for each in (region, other)):
            remedy = advice.OF_LOST_ROWS
        yield Point(finding, remedy, "regions", tuple(region.columns), cost, REGION)


def _columns(report: ReportData) -> Iterator[Point]:
    blamed = sorted((column for column in report.columns if column.blame), key=lambda column: -column.blame)
    for column in blamed:
        cost, own = cost_of(column, report), (column.name,)
        if column.kind == "text":
            finding = f"The texts of {column.name} do not read like the real ones, or do not fit their rows."
            yield Point(finding, advice.OF_TEXT, "columns", own, cost, CLOSE_UP)
        elif picture := column.close_up:
            is_new = picture.aspect == "repeats" and column.kind == "categorical"
            remedy = advice.OF_NEW_LABELS if is_new else advice.OF_ASPECTS[picture.aspect]
            yield Point(_caption(column.name, picture), remedy, "columns", own, min(cost, picture.divergence), CLOSE_UP)
        if column.own >= column.relations:
            finding = f"The values of {column.name} are distributed differently from the real ones."
            yield Point(finding, advice.OF_DISTRIBUTION, "columns", own, cost, VAGUE)
    if related := [column for column in blamed[:3] if column.relations > column.own]:
        names, cost = tuple(column.name for column in related), sum(cost_of(column, report) for column in related)
        finding = (
            f"{listed(list(names))} {'do' if names[1:] else 'does'} not go with the other columns as in the real table."
        )
        yield Point(finding, advice.OF_RELATIONS, "columns", names, cost, VAGUE)


def _caption(name: str, picture: Picture) -> str:
    """The bar that differs most, as a sentence."""
    bar = max(picture.bars, key=lambda each: _bits(each.real_share, each.synthetic_share))
    what = f"has a value that is shared with {bar.label}"
    if picture.aspect == "roundness":
        what = f"is no rounder than {bar.label}" if bar.label != FINER_STEPS else "is not round at all"
    elif picture.aspect == "calendar":
        what = f"falls in {bar.label}"
    in_real, in_release = percent(bar.real_share) if bar.real_share else "few or none", percent(bar.synthetic_share)
    return f"{name} {what} in {in_release} of the synthetic rows, and in {in_real} of the real ones."


def _pairs(report: ReportData) -> Iterator[Point]:
    for pair in report.pairs:
        finding = "{} and {} do not go together as they do in the real table.".format(*pair.columns)
        yield Point(finding, advice.OF_RELATIONS, "pairs", pair.columns, pair.divergence, REGION / 2)
