"""All that a table copies from the real one: rows, edited or not, identifiers and texts. No holdout is needed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from dre.checks.disclosure.chance import FALSE_ALARMS, Estimate
from dre.checks.disclosure.exposure import Exposed
from dre.checks.disclosure.histories import HISTORIES, SEQUENCES, UNDATED_HISTORIES, CopiedHistories, Histories
from dre.checks.disclosure.joining import Tallies
from dre.checks.disclosure.ledger import REAL, RELEASE
from dre.checks.disclosure.near_copies import NearCopies, near_copies
from dre.checks.disclosure.plan import COPIES, ROWS, ROWS_WITH_TEXTS, TEXTS, VALUES, Found, Search, Searched, of_topic
from dre.checks.disclosure.planting import Edit, possible_edits
from dre.checks.disclosure.tally import Tally
from dre.checks.disclosure.verbatim import RowCounts, copied_uniques
from dre.features.comparison import Comparison
from dre.record import Interval, Record
from dre.rule_of_five import MIN_COUNT, is_safe, rounded
from dre.settings import Settings

MAX_ERROR = 0.1  # A share with a larger standard error is not worth reporting.


class RepeatedValues(Record):
    """Real values of a key or text column that the release holds."""

    column: str
    share: float | None
    """Of the synthetic rows, beyond chance. Null when that rests on fewer than five real values."""
    flagged: bool
    found_in: str | None = None
    """The release's column that holds them, if it is another one."""
    is_verbatim: bool = True
    """False for texts that share most of their rare wording with a real one."""


class VerbatimCopies(Record):
    """Rows that occur once in the real table, and also in the release. All rows of both tables are searched."""

    count: int | None
    """Null from one to four."""
    by_chance: float | None
    """At most so many would be in a fresh sample. Null when that rests on fewer than five real rows."""
    flagged: bool | None
    """Null if a few are too unusual for chance, but may be records that the source held twice."""


class Detectable(Record):
    """About the least share of copies that these tables would show nine times in ten. Null if none would show."""

    with_two_cells_changed: float | None
    with_noise: float | None
    """Of a tenth of a standard deviation, on every number."""


class Copying(Record):
    share: float | None
    """Estimated share of synthetic rows that copy or nearly copy a real one, beyond chance."""
    interval: Interval | None
    flagged: bool | None
    """Whether rows, identifiers or texts are copied. Null when that cannot be told."""
    reason: str | None
    """Why the share is null."""
    exact_share: float | None
    """Synthetic rows identical to any real one; null when that rests on fewer than five real rows."""
    exact_share_by_chance: float | None
    """Real rows identical to any other real one; null likewise."""
    repeated_values: list[RepeatedValues]
    verbatim: VerbatimCopies | None = None
    detectable: Detectable | None = None
    histories: CopiedHistories | None = None
    """Null when every row is its own unit."""
    unlisted_share: float | None = None
    """Of the synthetic rows, about so many are copies that do not stand out enough to be listed. Null if none are."""


@dataclass(frozen=True, repr=False)
class Copied:
    """The figures, and the rows behind those that are flagged."""

    copying: Copying
    exposed: list[Exposed]


def copied(
    searched: Searched, found: Found, tallies: Tallies, comparison: Comparison, shown_names: Mapping[str, str]
) -> Copied:
    """`shown_names` replaces those names of the release's columns that are not safe to show."""
    search, matches, counts = searched.search, of_topic(found, COPIES), RowCounts.of(tallies[ROWS])
    settings, n_tables, (n_real, n_release) = comparison.settings, comparison.n_tables, counts.sizes
    near = near_copies(search.queries, search.groups, matches, n_tables)
    # The counts of rows that belong together vary in step, so then it is the histories whose counts are compared.
    agreement = None if comparison.sample.is_clustered else counts.agreement(FALSE_ALARMS / n_tables)
    estimate = _best([each for each in (near.estimate, agreement) if each])
    histories = _histories(tallies, comparison)
    has_copies = bool(estimate and _interval(estimate)[0] > settings.max_copy_share)
    judged = (
        (_verbatim(search, found, tallies[each], comparison), tallies[each])
        for each in (ROWS_WITH_TEXTS, ROWS)
        if each in tallies
    )
    verbatim, tally = max(judged, key=lambda each: (False, None, True).index(each[0].flagged))
    repeated = [*_identifiers(search, tallies, counts, settings, shown_names), *_texts(search, found, settings)]

    exposed = [rows for each, rows in repeated if each.flagged]
    if has_copies:
        is_tested = search.groups == RELEASE
        tested = near.among(search.queries[is_tested], {name: each[is_tested] for name, each in matches.items()})
        exposed.insert(0, Exposed("near copy", np.hstack([np.stack(tested), searched.further_copies])))
    if has_copies or verbatim.flagged is not False:
        exposed.insert(0, Exposed("verbatim copy", tally.pairs["copies"]))
    has_histories = bool(histories and histories.copied.flagged)
    if histories and has_histories:
        exposed.insert(0, Exposed("copied history", histories.pairs))
    is_flagged = has_copies or has_histories or bool(verbatim.flagged) or any(each.flagged for each, _ in repeated)
    is_telling = counts.would_be_recognised() or bool(histories and histories.are_telling)
    is_measured = verbatim.flagged is not None and (estimate or is_telling)
    in_both, repeats = counts.n_distinct * (counts.real * counts.release > 0), counts.n_distinct * (counts.real > 1)
    n_exact, n_repeated = in_both @ counts.release, repeats @ counts.real
    copying = Copying(
        share=estimate and _share(estimate, n_release),
        interval=estimate and _interval(estimate),
        flagged=is_flagged or (False if is_measured else None),
        reason=None if estimate else "Real rows repeat so often that the share of copies cannot be told from chance.",
        exact_share=rounded(n_exact / n_release) if _are_safe_rows(in_both @ counts.real, n_real, comparison) else None,
        exact_share_by_chance=rounded(n_repeated / n_real) if _are_safe_rows(n_repeated, n_real, comparison) else None,
        repeated_values=[each for each, _ in repeated],
        verbatim=verbatim,
        detectable=_detectable(search, near),
        histories=histories and histories.copied,
        unlisted_share=rounded(near.unlisted_share, 2) if near.unlisted_share * n_release >= MIN_COUNT else None,
    )
    return Copied(copying, exposed)


def _histories(tallies: Tallies, comparison: Comparison) -> Histories | None:
    if HISTORIES not in tallies or not comparison.sample.is_clustered:
        return None
    if not all(RowCounts.of(tallies[HISTORIES]).sizes):  # The release has no key.
        return None
    topics = [topic for topic in (SEQUENCES, HISTORIES, UNDATED_HISTORIES) if topic in tallies]
    allowed, n_tests = comparison.settings.allowed_verbatim_share, len(topics) * comparison.n_tables
    found = (Histories.of(tallies[topic], allowed, n_tests, topic != UNDATED_HISTORIES) for topic in topics)
    return max(found, key=lambda each: each.copied.flagged)


def _best(estimates: list[Estimate]) -> Estimate | None:
    """The one that shows the most copies for certain, or else the most precise."""
    usable = [each for each in estimates if each.is_certain or each.error <= MAX_ERROR]
    return max(usable, key=lambda each: (each.interval[0], -each.error), default=None)


def _detectable(search: Search, near: NearCopies) -> Detectable:
    shares = dict(zip(possible_edits(search.reader), near.detectable.tolist(), strict=True))
    changed, noisy = (shares.get(edit, np.inf) for edit in (Edit(changed_cells=2), Edit(noise=0.1)))
    return Detectable(
        with_two_cells_changed=rounded(changed, 2) if changed < 1 else None,
        with_noise=rounded(noisy, 2) if noisy < 1 else None,
    )


def _share(estimate: Estimate, n_release: float) -> float:
    return round(min(float(estimate.share), 1), 4) if estimate.share * n_release >= MIN_COUNT else 0.0


def _interval(estimate: Estimate) -> Interval:
    low, high = estimate.interval
    return round(low, 4), round(high, 4)


def _verbatim(search: Search, found: Found, tally: Tally, comparison: Comparison) -> VerbatimCopies:
    is_real = search.groups == REAL
    shared = found[COPIES, "rare cells"].scores[is_real, 0]
    missed = search.queries.rarities[is_real].sum(axis=1, dtype=float) - shared
    uniques, counts = copied_uniques(tally, shared, missed, comparison.n_tables), RowCounts.of(tally)
    share = (tally.pairs["copies"].shape[1] - uniques.by_chance) / counts.sizes[1]
    is_allowed = share <= comparison.settings.allowed_verbatim_share > 0
    is_shown = is_safe(uniques.count, counts.sizes[0]) and is_safe(uniques.n_people, np.inf)
    return VerbatimCopies(
        count=uniques.count if is_shown else None,
        by_chance=rounded(uniques.by_chance, 2)
        if _are_safe_rows(uniques.by_chance / counts.size_ratio, counts.sizes[0], comparison)
        else None,
        flagged=False if is_allowed else None if uniques.is_doubtful else uniques.is_beyond_chance,
    )


def _are_safe_rows(count: float, total: float, comparison: Comparison) -> bool:
    """Whether so many real rows rest on enough people, even if they are the rows of those who have the most."""
    largest = comparison.sample.unit_sizes[0].max()
    return is_safe(count, total) and is_safe(np.ceil(count / largest), np.inf)


def _identifiers(
    search: Search, tallies: Tallies, counts: RowCounts, settings: Settings, shown_names: Mapping[str, str]
) -> Iterator[tuple[RepeatedValues, Exposed]]:
    for leak in search.values.leaks(tallies[VALUES], counts.size_ratio) if VALUES in tallies else ():
        share, name = min(1, leak.excess_rows / counts.sizes[1]), list(search.values.searched)[leak.place]
        own_name = search.values.counterparts.get(name)
        repeated = RepeatedValues(
            column=leak.column,
            share=rounded(share, 2) if leak.n_values >= MIN_COUNT else None,
            flagged=share > settings.allowed_verbatim_share,
            found_in=None if own_name == leak.column else own_name or shown_names.get(name, name),
        )
        yield repeated, Exposed(f"real value of {leak.column}", leak.pairs)


def _texts(search: Search, found: Found, settings: Settings) -> Iterator[tuple[RepeatedValues, Exposed]]:
    for name, texts in search.texts.items():
        if copies := texts.near_copies(found[TEXTS, name]):
            is_flagged = copies.share > settings.max_copy_share
            repeated = RepeatedValues(
                column=name, share=rounded(copies.share, 2), flagged=is_flagged, is_verbatim=False
            )
            yield repeated, Exposed(f"near copy of {name}", copies.pairs)
