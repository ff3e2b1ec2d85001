"""The one report of a database. Its lists hold those of every table, with each column named TABLE.COLUMN."""

from collections.abc import Iterator, Mapping
from typing import Any

from dre.checks.disclosure import wording
from dre.checks.disclosure.exposure import Exposed, exposed_rows
from dre.checks.fidelity.ratios import Ratios
from dre.checks.fidelity.two_sample import either
from dre.checks.scorecard import Scorecard, measures
from dre.checks.verdict import verdict
from dre.columns.pairing import Column
from dre.io.databases import Database
from dre.io.grouping import PADDING
from dre.linked.judging import Judge, Trees, check_of, row_utility
from dre.linked.layout import Layout
from dre.record import Record
from dre.reports.report import Report
from dre.reports.schema import InputRecord, TableResult
from dre.rule_of_five import is_safe


def merged_report(layout: Layout, reports: Mapping[str, Report], trees: Mapping[str, Trees]) -> Report:
    """`reports` are by table, and `trees` by role. What is not merged comes from the table of the people."""
    reports = {layout.main: reports[layout.main], **reports}
    judge, main = Judge(layout, reports, trees["synthetic"]), reports[layout.main]
    judgements, lists = judge.judgements(), _lists(reports)
    columns = [Column(each.name, each.kind, each.role, each.reason) for each in lists["columns"]]
    unscored = [each for each in columns if each.name not in _keys(layout)]
    holdout = main.holdout
    if holdout and judge.worst_root in trees.get("holdout", {}):
        holdout = Scorecard(**_measures(trees["holdout"], judge.worst_root, {}, layout), copying=holdout.copying)
    notes = [f"{name}: {note}" for name, each in reports.items() for note in each.provenance.sampling]
    update = {
        "verdict": verdict(judgements, layout.settings.require, unscored),
        **_measures(judge.trees, judge.worst_root, reports, layout),
        **lists,
        **dict(judgements["structure"].section or ()),
        **_disclosure(judge),
        **{
            key: next(filter(None, (getattr(each, key) for each in reports.values())), None)
            for key in ("subgroups", "analysis")
        },
        "giveaway": None,
        "holdout": holdout,
        "tables": list(_table_results(layout, reports)),
    }
    report = main.model_copy(update=update).with_provenance(
        settings=layout.settings.model_dump(mode="json"), sampling=notes
    )
    return report.with_tables({name: _with_copied_histories(name, each, judge) for name, each in reports.items()})


def input_records(databases: Mapping[str, Database], layout: Layout) -> dict[str, InputRecord]:
    """The rows are those of the people's table, as the report's ratios and weights are."""
    n_rows = layout.tables[layout.main].n_rows
    return {role: InputRecord(file_name=each.file_name, rows=n_rows[role]) for role, each in databases.items()}


def _keys(layout: Layout) -> set[str]:
    return {f"{name}.{key}" for name, table in layout.tables.items() for key in table.keys}


def _measures(trees: Trees, root: str, reports: Mapping[str, Report], layout: Layout) -> dict[str, Any]:
    """The scorecard of the worst units, with a test of all tables and units together."""
    tests = [*(test for _, test in trees.values()), *(each.test for each in reports.values())]
    if root not in trees:
        card = {key: getattr(reports[root], key) for key in ("utility", "discrepancy", "divergences", "propensity")}
        return card | {"test": either(tests)}
    wholes, own = trees[root]
    test, sample = own.model_copy(update={"p_value": either(tests).p_value}), wholes.census.sample
    return measures(sample, Ratios.of(sample, wholes.log_ratios), test, layout.settings.seed)


def _qualified[Item: Record](table: str, item: Item) -> Item:
    fields, update = dict(item), dict[str, Any]()
    update |= {key: f"{table}.{fields[key]}" for key in ("name", "column") if key in fields}
    if "columns" in fields:
        update["columns"] = type(fields["columns"])(f"{table}.{name}" for name in fields["columns"])
    if "description" in fields:
        update["description"] = f"In {table}: {fields['description']}"
    return item.model_copy(update=update)


def _lists(reports: Mapping[str, Report]) -> dict[str, list[Any]]:
    lists = {
        key: [_qualified(name, item) for name, report in reports.items() for item in getattr(report, key)]
        for key in ("findings", "rules", "pairs", "regions", "analyses")
    }
    for key in ("findings", "rules"):
        lists[key].sort(key=lambda each: not each.severe)
    for key in ("pairs", "regions"):
        lists[key].sort(key=lambda each: -each.divergence)
    # Each table's shares of the blame add up to 1, so they are weighed by how much its rows differ.
    bits = {name: each.discrepancy * any(column.blame for column in each.columns) for name, each in reports.items()}
    lists["columns"] = [
        _qualified(name, column).model_copy(
            update={
                key: getattr(column, key) * bits[name] / (sum(bits.values()) or 1)
                for key in ("blame", "own", "relations")
            }
        )
        for name, report in reports.items()
        for column in report.columns
        if column.name != PADDING
    ]
    return lists


def _disclosure(judge: Judge) -> dict[str, Any]:
    """The figures are those of the table that exposes most. Every table's own are under `tables`."""
    worst = max(
        judge.reports.values(),
        key=lambda each: (check_of(each, "disclosure").status == "fail", bool(each.copying.flagged)),
    )
    copying, disclosure = worst.copying, worst.disclosure
    if histories := max(
        (each.copied for each in judge.histories.values()), key=lambda each: each.flagged, default=None
    ):
        is_flagged = histories.flagged or copying.flagged
        histories = (
            copying.histories
            if copying.histories and copying.histories.flagged and not histories.flagged
            else histories
        )
        copying = copying.model_copy(update={"histories": histories, "flagged": is_flagged})
        if disclosure and histories.flagged:
            remedies = list(dict.fromkeys([wording.HISTORY_REMEDY, *disclosure.remedies]))
            disclosure = disclosure.model_copy(update={"remedies": remedies})
    return {"copying": copying, "disclosure": disclosure}


def _with_copied_histories(name: str, report: Report, judge: Judge) -> Report:
    histories = judge.histories.get(name)
    if histories is None or not histories.copied.flagged:
        return report
    listed = report.exposed_rows
    found = [
        Exposed(str(reason), each[["synthetic_row", "real_row"]].to_numpy().T)
        for reason, each in listed.groupby("reason")
    ]
    return report.with_exposed_rows(exposed_rows([Exposed("copied history", histories.pairs), *found]))


def _table_results(layout: Layout, reports: Mapping[str, Report]) -> Iterator[TableResult]:
    for name in [*reports, *(name for name in layout.tables if name not in reports)]:
        table, report = layout.tables[name], reports.get(name)
        yield TableResult(
            name=name,
            role="lookup" if table.lookup else "child" if table.owner else "units",
            links=[str(link) for link in layout.parents(name)],
            units_of=None if table.lookup else table.root,
            real_rows=table.n_rows["real"] if table.lookup or is_safe(table.n_units["real"], float("inf")) else None,
            synthetic_rows=table.n_rows["synthetic"],
            utility=report and row_utility(report),
            checks=[each for each in report.verdict.checks if each.name != "structure"] if report else [],
            copying=report and report.copying,
            disclosure=report and report.disclosure,
        )
