"""The disclosure check: the release fails if it copies real people, or lets an intruder pick them out."""

from collections.abc import Iterator

from dre.checks.check import Check, Judgement
from dre.checks.disclosure import wording
from dre.checks.disclosure.attack import MIN_PEOPLE, Attacked, Membership, attacked
from dre.checks.disclosure.board import (
    KEYS,
    Inference,
    Questions,
    Rates,
    inference,
    replicated_uniques,
    sensitive_topic,
)
from dre.checks.disclosure.copying import Copying
from dre.checks.disclosure.exact_values import ExactValues
from dre.checks.disclosure.exposure import Exposed
from dre.checks.disclosure.plan import MEMBERS, of_topic
from dre.checks.evidence import Evidence
from dre.columns.raw import RawTable
from dre.features.comparison import Comparison
from dre.models.arrays import generator
from dre.record import Record
from dre.rule_of_five import percent

# A holdout differs from the real table if the test's p-value is this low, or its score is surely under this.
HOLDOUT_LEVEL, HOLDOUT_SCORE = 0.002, 0.998
NO_HOLDOUT = (
    "Membership was not tested. With --holdout, real rows that the synthesizer never saw, dre attacks the release as "
    "an intruder would, which also finds leaks that are no copies."
)
# Without a key, the real rows' own matches are wrong, and up to this share of fresh rows can seem to be near copies.
LOOK_ALIKE_SHARE = 0.15
LOOK_ALIKES = "Without a key for the people, those who only look alike cannot be told from copies. Name it with --unit."
UNMEASURABLE = "Copying cannot be measured: real rows repeat so often that not even the real table would be recognised."
UNLIKE_HOLDOUT = (
    "Membership was not tested, because the holdout differs from the real table, and an attack would find that "
    "difference. Hold out a random part of the people before the synthesizer is trained."
)


class Disclosure(Record):
    """Copied rows and values are under `copying`."""

    membership: Membership | None
    membership_reason: str | None
    """Why membership is null."""
    key_columns: list[str]
    """What an intruder is taken to know."""
    replicated_uniques: Rates | None
    """Of all people, those who are unique on the keys in the real table and in the release. Null without keys."""
    inferences: list[Inference]
    exact_values: list[ExactValues]
    remedies: list[str]
    """What would mend the release."""


class DisclosureSection(Record):
    disclosure: Disclosure | None = None


def learn(comparison: Comparison, cells: tuple[RawTable, RawTable], role: str) -> Questions:
    """A misnamed key is refused here, before any model trains."""
    return Questions.of(comparison) if role == "synthetic" else Questions()


def judge(evidence: Evidence) -> Judgement:
    settings, copying, questions = evidence.settings, evidence.scorecard.copying, evidence.searched.search.questions
    attack, reason = _attack(evidence), _why_untested(evidence)
    membership = None if reason or not attack else attack.membership
    inferences = [
        inference(
            name,
            evidence.tallies[sensitive_topic(name)],
            evidence.searched.guessed[name],
            None if reason else settings.max_inference_gain,
            evidence.n_real_units,
        )
        for name in questions.sensitive
    ]
    recognised = list(wording.recognised(membership, settings.max_membership_rate)) if membership else []
    failures = [*wording.copies(copying, settings.max_copy_share), *recognised, *wording.inferred(inferences)]
    exact_values, n_rows = evidence.searched.exact_values, evidence.comparison.n_rows
    # Whoever finds their own rare value in the release is recognised. An attack measures that, if there can be one.
    passes_values = not membership and any(each.least_share > settings.max_membership_rate for each in exact_values)
    disclosure = Disclosure(
        membership=membership,
        membership_reason=reason,
        key_columns=list(questions.keys),
        replicated_uniques=replicated_uniques(evidence.tallies[KEYS], n_rows[1] / n_rows[0], evidence.n_real_units)
        if questions.keys
        else None,
        inferences=inferences,
        exact_values=exact_values,
        remedies=list(wording.remedies(copying, bool(recognised), inferences, exact_values, settings.max_copy_share)),
    )
    exposed = list(evidence.copied.exposed)
    if attack and recognised:
        exposed.append(Exposed("membership", attack.pairs))
    if questions.keys:
        exposed.append(Exposed("replicated unique", evidence.tallies[KEYS].pairs["replicated"]))
    section, notes = DisclosureSection(disclosure=disclosure), wording.giveaways(exact_values)
    if failures or passes_values:
        is_slight = len(failures) == 1 and not passes_values and _has_only_some_near_copies(copying)
        if is_slight and evidence.comparison.clusters:
            return Judgement("inconclusive", [LOOK_ALIKES, *failures], section, exposed)
        return Judgement("fail", failures + notes, section, exposed, rests_on_independence=is_slight)
    if doubts := list(_doubts(evidence, attack, reason)):
        return Judgement("inconclusive", doubts + notes, section, exposed=exposed)
    passes = [f"Copying is not flagged. {copying.reason or ''}".strip()]
    passes.append(wording.attack_rate(membership) if membership else str(reason))
    return Judgement("pass", passes + notes, section, exposed=exposed)


def _has_only_some_near_copies(copying: Copying) -> bool:
    is_exact = (copying.verbatim and copying.verbatim.flagged) or any(each.flagged for each in copying.repeated_values)
    return bool(copying.flagged and not is_exact and copying.interval and 0 < copying.interval[0] < LOOK_ALIKE_SHARE)


def _attack(evidence: Evidence) -> Attacked | None:
    targets = evidence.searched.search.targets
    if targets is None or min(targets.is_member.sum(), (~targets.is_member).sum()) < MIN_PEOPLE:
        return None
    in_release = of_topic(evidence.summary.matches, MEMBERS)
    return attacked(targets, in_release, generator(evidence.settings.seed, "membership"))


def _why_untested(evidence: Evidence) -> str | None:
    """The attack means something only if the real table and the holdout are two random parts of one population."""
    if evidence.holdout is None:
        return NO_HOLDOUT
    if fault := evidence.searched.holdout_fault:
        return f"Membership was not tested. {fault}"
    if evidence.holdout.comparison.clusters:
        return "Membership was not tested, because the holdout's rows cluster and no column says whose they are."
    if min(map(len, evidence.holdout.sample.unit_sizes)) < MIN_PEOPLE:
        return (
            f"Membership was not tested, because that needs {MIN_PEOPLE} people in the real table and in the holdout."
        )
    card = evidence.holdout.scorecard
    if card.copying.flagged:
        return "Membership was not tested, because the holdout shares people with the real table. Hold out others."
    is_unlike = evidence.holdout.test.p_value <= HOLDOUT_LEVEL or card.utility.interval[1] < HOLDOUT_SCORE
    return UNLIKE_HOLDOUT if is_unlike else None


def _doubts(evidence: Evidence, attack: Attacked | None, reason: str | None) -> Iterator[str]:
    copying = evidence.scorecard.copying
    if copying.verbatim and copying.verbatim.flagged is None:
        yield (
            "The release holds a real row that is too unusual for chance: a copy, or a record that the source held "
            "twice. Look at the rows that expose someone, and drop them."
        )
    elif copying.flagged is None:
        yield UNMEASURABLE
    limit = evidence.settings.max_membership_rate
    if attack and not reason and attack.membership.true_positive_rate > limit:
        yield f"{wording.attack_rate(attack.membership)} That may be above or below the {percent(limit)} allowed."
    if attack and reason == UNLIKE_HOLDOUT and attack.membership.interval[0] > limit:
        yield UNLIKE_HOLDOUT


CHECK = Check("Does the release expose real people?", judge, DisclosureSection, learn=learn)
