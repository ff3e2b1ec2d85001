"""Which table, link or step the difference between whole units lies in."""

from collections.abc import Iterator

from scipy.special import ndtri

from dre.checks.fidelity.divergences import Utility
from dre.checks.structure.findings import CHANCE, StructureFinding
from dre.io.links import Link
from dre.record import Record
from dre.units.views import Kind
from dre.units.wholes import Gain, Wholes
from dre.words import listed

MIN_NAMED_SHARE = 0.15  # When the score fails, a view with this share of the blame is at fault.


class Blame(Record):
    kind: Kind
    """Single rows, rows beside their parents and siblings, steps given those before, or the summaries of units."""
    table: str | None
    link: str | None
    share: float
    """Of the divergence of whole units. Each kind gets only what the earlier kinds do not show."""
    columns: list[str]
    """Those that its model leans on most."""


def _sure(wholes: Wholes) -> list[tuple[Gain, float, float]]:
    """The views that gain beyond chance, each with its share and the least that it gains among its own units."""
    errors = -ndtri(CHANCE / (3 * len(wholes.census.members) + 1))
    sure = [
        (each, least) for each in wholes.gains if (least := each.own_bits - errors * each.own_error) > 0 < each.bits
    ]
    total = sum(each.bits for each, _ in sure)
    return sorted(((each, each.bits / total, least) for each, least in sure), key=lambda each: -each[1])


def blame(wholes: Wholes) -> list[Blame]:
    return [
        Blame(
            kind=each.view.kind,
            table=each.view.table or next((link.child for link in _links(each, wholes)), None),
            link=next((str(link) for link in _links(each, wholes) if each.view.kind != "rows"), None),
            share=round(share, 4),
            columns=list(each.columns),
        )
        for each, share, _ in _sure(wholes)
    ]


def modelled_faults(wholes: Wholes, utility: Utility, noun: str) -> Iterator[StructureFinding]:
    """A small table's fault may cost all units little, so it is also measured among the units that have such rows."""
    needed = wholes.census.settings.min_score
    for each, share, least in _sure(wholes):
        is_at_fault = least > 1 - needed or (utility.interval[1] < needed and share >= MIN_NAMED_SHARE)
        if is_at_fault and each.view.kind != "rows":
            where = f", most of all in {listed(list(each.columns))}" if each.columns else ""
            links = _links(each, wholes)
            if each.view.kind == "summary" and links:
                where += f", along the {'links' if links[1:] else 'link'} {listed(list(map(str, links)))}"
            yield StructureFinding(
                fault=each.view.kind,
                table=links[0].child if links else each.view.table or None,
                link=str(links[0]) if links else None,
                columns=list(each.columns),
                description=f"{_subject(each, noun)}{where}.",
            )


def _links(gain: Gain, wholes: Wholes) -> list[Link]:
    """A view's own link, or for a summary, those of the tables whose columns it leans on."""
    links = {each.table: each.link for each in wholes.census.members}
    tables = [name.partition(".")[0] for name in gain.columns] if gain.view.kind == "summary" else [gain.view.table]
    return list(dict.fromkeys(filter(None, map(links.get, tables))))


def _subject(gain: Gain, noun: str) -> str:
    of_table = f" of {gain.view.table}" if gain.view.table else ""
    if gain.view.kind == "steps":
        return f"The steps{of_table} do not follow each other in order as the real ones do"
    if gain.view.kind == "summary":
        return f"Taken as a whole, synthetic {noun} differ from real ones"
    if gain.link:
        return f"The rows{of_table} do not fit their parents and siblings along the link {gain.link}"
    if gain.view.table:
        return f"The rows{of_table} do not fit the rows that they refer to"
    return f"The rows within synthetic {noun} do not go together as the real ones do"
