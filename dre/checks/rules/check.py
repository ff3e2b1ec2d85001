"""The rules check: the release fails if it breaks what the user declared, or what nearly all real rows obey."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc, betaincinv

from dre.checks.check import Check, Judgement
from dre.checks.evidence import Evidence
from dre.checks.rules.book import RuleBook
from dre.checks.rules.declared import Declared
from dre.columns.raw import RawTable
from dre.features.comparison import Comparison
from dre.models.rows import Rows
from dre.models.sums import Sums
from dre.record import Record
from dre.rule_of_five import MIN_COUNT, is_safe, percent, rounded

# Fresh real data fails a learned rule with at most this chance, and likewise a declared one that real rows break.
CHANCE = 0.004
MAX_LISTED, MAX_REASONS = 50, 5
BREACHES = "breaches"


class BrokenRule(Record):
    columns: list[str]
    description: str
    """What holds in the real table."""
    real_share: float
    """Of the rows that break it. 0 stands for fewer than five real rows."""
    synthetic_share: float
    declared: bool
    severe: bool
    """A severe breach fails the release. Any other is beyond chance, but not surely above `max_breach_share`."""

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
    settings, n_rows = evidence.settings, evidence.comparison.n_rows
    real, synthetic = (evidence.summary.counts[BREACHES, side].counts(len(book)) for side in (0, 1))
    broken = _distinct(list(_broken(book, real, synthetic, n_rows, settings.max_breach_share)))
    section = BrokenRules(rules=broken[:MAX_LISTED])
    declared = [
        (rules, text, real[place]) for place, (rules, text, _) in enumerate(book) if isinstance(rules, Declared)
    ]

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
        return Judgement("fail", failures, section)
    doubts = [
        f"Most real rows break the rule “{text}”, so it tests nothing. Check it."
        for _, text, n_broken in declared
        if n_broken > n_rows[0] / 2
    ]
    if min(n_rows) < settings.min_rows:
        doubts.append(f"A broken rule can go unseen in a table of fewer than {settings.min_rows:,} rows.")
    if doubts:
        return Judgement("inconclusive", doubts, section)
    reasons = [f"No learned rule is surely broken in over {percent(settings.max_breach_share)} of the rows."]
    reasons += [f"The release keeps the rule “{text}” as well as the real table does." for _, text, _ in declared]
    return Judgement("pass", reasons, section)


def _broken(
    book: RuleBook, real: np.ndarray, synthetic: np.ndarray, n_rows: tuple[int, int], max_share: float
) -> Iterator[BrokenRule]:
    """If both tables had one distribution, each breach would fall in the release with its share of all rows."""
    p_values = bdtrc(synthetic - 1, synthetic + real, n_rows[1] / sum(n_rows))
    for place, (rules, description, n_tried) in enumerate(book):
        in_real, in_release = int(real[place]), int(synthetic[place])
        excess, is_declared = in_release / n_rows[1] - in_real / n_rows[0], isinstance(rules, Declared)
        if excess <= 0 or (p_values[place] > CHANCE / n_tried and not (is_declared and in_real < MIN_COUNT)):
            continue
        # This is the lower 95% limit of the excess, from each share's exact limit (Newcombe, 1998).
        below = in_release / n_rows[1] - betaincinv(in_release, n_rows[1] - in_release + 1, 0.05)
        above = betaincinv(in_real + 1, n_rows[0] - in_real, 0.95) - in_real / n_rows[0]
        yield BrokenRule(
            columns=list(rules.columns),
            description=description,
            real_share=rounded(in_real / n_rows[0], 2) if is_safe(in_real, n_rows[0]) else 0,
            synthetic_share=rounded(in_release / n_rows[1], 3),
            declared=is_declared,
            severe=bool(is_declared or excess - np.hypot(below, above) > max_share),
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
