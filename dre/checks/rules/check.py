"""The rules check: the release fails if it breaks what the user declared, or what nearly all real rows obey."""

from collections.abc import Iterator

import numpy as np

from dre.checks.check import UNSEEN, Check, Judgement
from dre.checks.evidence import Evidence
from dre.checks.rules.book import Counted, RuleBook
from dre.checks.rules.declared import Declared
from dre.checks.rules.rule import RuleKind
from dre.checks.rules.shares import Share
from dre.columns.raw import RawTable
from dre.features.comparison import Comparison
from dre.models.rows import Rows
from dre.models.sums import Sums
from dre.record import Record
from dre.rule_of_five import MIN_COUNT, is_safe, percent, rounded

# Fresh real data fails a learned rule with at most this chance, and likewise a declared one that real rows break.
CHANCE = 0.004
MAX_LISTED, MAX_REASONS = 50, 5
FEW_PEOPLE = 0.03  # The rows of a few unusual people can make up this share of a table.
MIN_CLUMPS = 10  # So many sampled units must break a rule to show how many of their rows do.
BREACHES = "breaches"


class BrokenRule(Record):
    columns: list[str]
    description: str
    """What holds in the real table."""
    real_share: float
    """Of the rows that break it, with any survey weights. 0 stands for fewer than five real units."""
    synthetic_share: float
    declared: bool
    severe: bool
    """A severe breach fails the release. Any other is beyond chance, but not surely above `max_breach_share`."""
    kind: RuleKind | None = None

    def __str__(self) -> str:
        in_real = f"{percent(self.real_share)} of the real ones" if self.real_share else "few or no real ones"
        share = percent(self.synthetic_share).capitalize()
        return f"{share} of the rows break the rule “{self.description}”, against {in_real}."


class BrokenRules(Record):
    rules: list[BrokenRule] = []
    """Those that the release breaks, the worst first. A set of columns has one learned rule here at most."""


def learn(comparison: Comparison, cells: tuple[RawTable, RawTable], role: str) -> RuleBook | None:
    return RuleBook.learn(comparison, cells[0]) if role == "synthetic" else None


def count(comparison: Comparison, side: int, cells: RawTable, rows: Rows) -> dict[str, Sums]:
    book = comparison.learned["rules"]
    return {} if book is None else {BREACHES: book.count(comparison, side, cells)}


def judge(evidence: Evidence) -> Judgement:
    book: RuleBook = evidence.comparison.learned["rules"]
    settings, sample = evidence.settings, evidence.sample
    measured = list(zip(book, *_shares(book, evidence), strict=True))
    broken = _distinct([found for rule, real, release in measured for found in _broken(rule, real, release, evidence)])
    section = BrokenRules(rules=broken[:MAX_LISTED])
    declared = [(rules, text, real) for (rules, text, *_), real, _ in measured if isinstance(rules, Declared)]

    severe = [rule for rule in broken if rule.severe]
    failures = [
        f"The rule “{text}” names {rules.absent[0]}, which the release lacks."
        for rules, text, _ in declared
        if rules.absent
    ]
    failures += map(str, severe[:MAX_REASONS])
    if more := len(severe[MAX_REASONS:]):
        failures.append(f"The release breaks {more} more {'rule' if more == 1 else 'rules'}.")
    if failures:
        are_rare = all(not rule.declared and rule.synthetic_share - rule.real_share < FEW_PEOPLE for rule in severe)
        return Judgement("fail", failures, section, rests_on_independence=bool(severe) and are_rare)
    doubts = [
        f"Most real rows break the rule “{text}”, so it tests nothing. Check it."
        for _, text, real in declared
        if real.value > 0.5
    ]
    if (size := sample.counted_units()) < settings.min_rows:
        doubts.append(f"A broken rule {UNSEEN} in {size:,.0f} effective {sample.noun}.")
    if doubts:
        return Judgement("inconclusive", doubts, section)
    reasons = [f"No learned rule is surely broken in over {percent(settings.max_breach_share)} of the rows."]
    reasons += [f"The release keeps the rule “{text}” as well as the real table does." for _, text, _ in declared]
    return Judgement("pass", reasons, section)


def _shares(book: RuleBook, evidence: Evidence) -> list[list[Share]]:
    """For each side and rule. Only the samples hold whole units, so they say how breaches fall among units."""
    comparison, sample = evidence.comparison, evidence.sample
    totals, sampled = (
        np.array([book.totals(counts[BREACHES, side]) for side in (0, 1)])
        for counts in (evidence.summary.counts, comparison.counts)
    )
    n_units, clumping = totals[:, 0], np.ones(totals.shape[2])
    if sample.is_clustered:
        sizes, (rows, _, _, units, squares) = np.concatenate(sample.unit_sizes), sampled.sum(axis=0)
        is_seen = (units >= MIN_CLUMPS) | (rows == totals[:, 0].sum(axis=0))
        n_units = np.maximum(sampled[:, 3], totals[:, 0] > 0)
        clumping = np.where(is_seen & (rows > 0), squares / np.maximum(rows, 1), sizes @ sizes / sizes.sum())
    return [
        [Share.of(each, side[:, -1], *facts) for each, *facts in zip(side.T[:-1], counts, clumping, strict=False)]
        for side, counts in zip(totals, n_units, strict=True)
    ]


def _broken(rule: Counted, real: Share, release: Share, evidence: Evidence) -> Iterator[BrokenRule]:
    is_declared = isinstance(rule.rules, Declared)
    chance = CHANCE / (rule.n_tried * evidence.comparison.n_tables)
    if release.value <= real.value:
        return
    if (is_declared and real.n_units < MIN_COUNT) or release.p_value_above(real) <= chance:
        yield BrokenRule(
            columns=list(rule.rules.columns),
            description=rule.description,
            real_share=rounded(real.value, 2) if is_safe(real.n_units, evidence.n_real_units) else 0,
            synthetic_share=rounded(release.value, 3),
            declared=is_declared,
            kind=rule.rules.kind,
            severe=bool(is_declared or release.sure_excess_over(real) > evidence.settings.max_breach_share),
        )


def _distinct(broken: list[BrokenRule]) -> list[BrokenRule]:
    """One fault breaks many rules. Among those that it breaks about as often, the simplest says most."""

    def rank(rule: BrokenRule) -> tuple[bool, bool, float]:
        excess = rule.synthetic_share - rule.real_share
        return not rule.severe, not rule.declared, -excess * (1.25 if len(rule.columns) == 1 else 1)

    kept, seen = [], set()
    for rule in sorted(broken, key=rank):
        if rule.declared or frozenset(rule.columns) not in seen:
            kept.append(rule)
        seen.add(frozenset(rule.columns))
    return kept


CHECK = Check(
    "Does the release hold records that the real table shows to be impossible?", judge, BrokenRules, count, learn
)
