"""What a reader should see first. The page, the terminal and Prefect's artifacts all start from this."""

from dre.checks.scorecard import Scorecard
from dre.checks.verdict import UNSCORED
from dre.reports.points import main_findings, status_of
from dre.reports.schema import ReportData
from dre.rule_of_five import percent
from dre.words import listed

VOIDS_PRIVACY = "These rows were selected with the real table, which voids any differential-privacy guarantee."
_HEADLINES = {
    "pass": "This release can stand in for the real table.",
    "fail": "This release cannot stand in for the real table.",
    "inconclusive": "These tables do not show whether the release can stand in for the real table.",
}
_JUDGED_ON = {
    "holdout": "The score is against the holdout. The other checks use the real table.",
    "reserved rows": "The score rests on real rows that the selection did not learn from. The other checks use all.",
    "all real rows": "No row was selected by its ratio, so the score rests on all real rows.",
}
_FORMATS = {
    "Score": "{:.3f}",
    "Two-sample test, p-value": "{:.2g}",
    "Copied rows": "{:.2g}",
    "Jensen-Shannon (bits)": "{:.4f}",
    "Total variation": "{:.3f}",
    "Hellinger": "{:.3f}",
    "KL (nats)": "{:.3f}",
    "Pearson": "{:.3f}",
    "pMSE": "{:.5f}",
    "pMSE ratio": "{:.1f}",
    "SPECKS": "{:.3f}",
    "Correctly classified": "{:.1f}%",
    "AUC": "{:.3f}",
    "KL by nearest neighbours": "{:.3f}",
}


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


def compared(report: ReportData) -> str:
    """What was set against what."""
    origin, names = report.provenance, {"synthetic": "The release", "real": "the real table", "holdout": "a holdout"}
    records = {role: record for role in names if (record := getattr(origin, role))}
    of_table = f" of {report.tables[0].name}" if report.tables else ""
    parts = {role: f"{each.file_name or names[role]} ({each.rows:,} rows{of_table})" for role, each in records.items()}
    return f"{parts['synthetic']} against {parts['real']}" + (f", with {parts['holdout']}" if origin.holdout else "")


def reason(report: ReportData) -> str:
    """Why the verdict is what it is, in one sentence or two."""
    if report.verdict.status != "pass" and (points := main_findings(report, 1)):
        return points[0].finding
    return report.verdict.reasons[0]


def score_name(report: ReportData) -> str:
    return "Fidelity score" + " of whole units" * bool(report.units and report.units.are_whole)


def score_meaning(report: ReportData) -> str:
    """What the score says of this release, since by itself it can be read as the verdict."""
    mark, (low, high) = report.provenance.settings["min_score"], report.utility.interval
    if high < mark:
        return f"Below the pass mark of {mark:g}."
    if report.verdict.status == "fail":
        return "The score is an average over all rows, and does not see what fails this release."
    if low <= mark or status_of(report, "fidelity") != "pass":
        return f"Not enough to tell whether it reaches the pass mark of {mark:g}."
    return f"Above the pass mark of {mark:g}." + " That alone decides nothing." * (report.verdict.status != "pass")


def caveats(report: ReportData) -> list[str]:
    """What the verdict does not cover. Whoever signs must see these."""
    found = [each for each in report.verdict.reasons if each.startswith(UNSCORED) or each.endswith("was not run.")]
    if report.verdict.status == "pass" and report.disclosure and not report.disclosure.membership:
        found.append("No membership attack was made" + ("." if report.holdout else ", since that needs a holdout."))
    if report.selection:
        found.append(VOIDS_PRIVACY)
    return found


def repair_notes(report: ReportData) -> list[str]:
    """What was done to a repaired release, and what that cannot do."""
    if not (selection := report.selection):
        return []
    exposing = "a few rows" if selection.exposing_share is None else percent(selection.exposing_share)
    return [
        f"{report.provenance.synthetic.rows:,} of {selection.original.rows:,} rows were kept. Of the release, "
        f"{percent(selection.breaking_share)} went for breaking a rule and {exposing} for exposing someone.",
        *(
            f"Only the sampled people's {count:,} rows could be kept. Raise training_rows to choose among more."
            for count in filter(None, [selection.considered_rows])
        ),
        _JUDGED_ON[selection.judged_on],
        *(f"Not mended: {each}" for each in selection.unmended),
        "Selection changes no cell and adds no row, so it cannot supply a column, a value or a kind of row that the "
        "release lacks.",
        VOIDS_PRIVACY,
        "Never publish the whole release as well: the rows that were dropped point to real people.",
    ]


def trial_rows(report: ReportData) -> list[tuple[str, str, str, str]]:
    """The trade between rows and score."""
    if not (selection := report.selection):
        return []
    trials = [(selection.original, "as given")]
    trials += [(each, "kept" * (each.rows == report.provenance.synthetic.rows)) for each in selection.trials]
    return [(f"{each.rows:,}", str(each.utility), each.status, note) for each, note in trials]


def measure_rows(report: ReportData) -> list[tuple[str, ...]]:
    """Each measure's name and value, then the holdout's value if there is one."""
    columns = [_spelled(card) for card in (report, report.holdout) if card]
    rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    if report.units and report.units.are_whole:
        rows[:1] = [
            ("Score of whole units", *rows[0][1:]),
            ("Score of single rows", str(report.units.row_utility), *[""] * (len(columns) - 1)),
        ]
    return rows


def measures(card: Scorecard) -> dict[str, float | None]:
    """By name. None stands for a figure that cannot be measured."""
    found, usual = card.divergences, card.propensity
    values = [card.utility.score, card.test.p_value, card.copying.share]
    values += [found.jensen_shannon, found.total_variation, found.hellinger, found.kl, found.pearson]
    values += [usual.pmse, usual.pmse_ratio, usual.specks, usual.percent_correct, usual.auc, usual.nearest_neighbour_kl]
    return dict(zip(_FORMATS, values, strict=True))


def _spelled(card: Scorecard) -> dict[str, str]:
    texts = {
        name: "not measurable" if each is None else _FORMATS[name].format(each) for name, each in measures(card).items()
    }
    texts |= {name: f"over {texts[name]}" for name in ("KL (nats)", "Pearson") if card.divergences.low_overlap}
    texts |= {} if card.copying.share is None else {"Copied rows": percent(card.copying.share)}
    return texts | {"Score": str(card.utility)}
