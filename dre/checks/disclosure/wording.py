"""The disclosure check's findings and remedies, as sentences that obey the rule of five."""

from collections.abc import Iterator, Sequence

from dre.checks.disclosure.attack import AttackResult, Membership
from dre.checks.disclosure.board import Inference
from dre.checks.disclosure.copying import Copying
from dre.checks.disclosure.exact_values import ExactValues
from dre.checks.disclosure.histories import CopiedHistories
from dre.rule_of_five import percent
from dre.words import listed

WHOLE_COPY_SHARE = 0.9
HISTORY_REMEDY = (
    "A new key hides no one. Drop the copied people with all their rows, or stop the synthesizer memorising."
)


def _has_many(copying: Copying, max_share: float) -> bool:
    return bool(copying.interval and copying.interval[0] > max_share)


def copied_histories(histories: CopiedHistories) -> str:
    count = f"{histories.count:,} " if histories.count else ""
    return f"The release holds the whole history of {count}real people, which chance does not explain."


def copies(copying: Copying, max_share: float) -> Iterator[str]:
    if copying.histories and copying.histories.flagged:
        yield copied_histories(copying.histories)
    if _has_many(copying, max_share):
        share = f"about {percent(copying.share or 0)}".replace("about over", "over")
        yield f"Copying is flagged: {share} of the rows copy or nearly copy a real row."
    if copying.verbatim and copying.verbatim.flagged:
        count = f"{copying.verbatim.count:,} " if copying.verbatim.count else ""
        yield f"The release holds verbatim copies of {count}unique real rows, which chance does not explain."
    for found in (each for each in copying.repeated_values if each.flagged):
        where = f", in {percent(found.share)} of its rows" if found.share else ""
        if not found.is_verbatim:
            yield f"The release nearly copies real texts of {found.column}{where}."
        elif found.found_in:
            yield f"The release holds real values of {found.column} in the column {found.found_in}{where}."
        else:
            yield f"The release copies real values of {found.column} verbatim{where}."


def attack_rate(result: AttackResult, people: str = "the real people") -> str:
    low, high = map(percent, result.interval)
    return (
        f"An attack recognises {percent(result.true_positive_rate)} of {people} at 1% false positives "
        f"(95% interval {low} to {high})."
    )


def recognised(membership: Membership, max_rate: float) -> Iterator[str]:
    if membership.interval[0] > max_rate:
        yield attack_rate(membership)
    elif membership.unusual and membership.unusual.interval[0] > max_rate:
        yield attack_rate(membership.unusual, "the most unusual real people")


def inferred(inferences: Sequence[Inference]) -> Iterator[str]:
    for each in (each for each in inferences if each.flagged):
        yield f"From the keys, the release gives {each.column} away more often for real people than for outsiders."


def giveaways(columns: Sequence[ExactValues]) -> list[str]:
    names = listed([each.column for each in columns])
    return [f"The release repeats exact values of {names} that only a few real people have."] if columns else []


def remedies(
    copying: Copying,
    are_recognised: bool,
    inferences: Sequence[Inference],
    exact_values: Sequence[ExactValues],
    max_share: float,
) -> Iterator[str]:
    """The most pressing first."""
    repeated = [each for each in copying.repeated_values if each.flagged]
    if names := list(dict.fromkeys(each.found_in or each.column for each in repeated if each.is_verbatim)):
        yield f"Make up new values for {listed(names)}, or drop them from the release. Excluding them hides nothing."
    if names := [each.column for each in repeated if not each.is_verbatim]:
        yield f"Write {listed(names)} afresh: a few changed words do not hide a text."
    if copying.histories and copying.histories.flagged:
        yield HISTORY_REMEDY
    is_copying = _has_many(copying, max_share) or bool(copying.verbatim and copying.verbatim.flagged)
    is_memorised = is_copying or are_recognised or any(each.flagged for each in inferences)
    if is_copying and min(copying.share or 0, copying.exact_share or 0) >= WHOLE_COPY_SHARE:
        yield "This is the real table over again. Check that the right file was sent, and synthesize it afresh."
        return
    # Where most of the copying is of whole rows, the columns are not its cause.
    if is_copying and (copying.exact_share or 0) - (copying.exact_share_by_chance or 0) >= (copying.share or 0) / 2:
        yield "Never pass real rows through. Drop the rows that expose someone, or stop the synthesizer memorising."
        return
    # Nor are they if their exact values come only with the copied rows.
    if is_copying and all(each.share < 2 * (copying.share or 0) <= 1 for each in exact_values):
        yield "Editing real rows hides no one. Drop the rows that expose someone, or stop the synthesizer memorising."
        return
    if names := [each.column for each in exact_values if each.is_numeric]:
        yield f"Draw {listed(names)} from a smooth distribution, or round them in the real table before synthesis."
    if names := [each.column for each in exact_values if not each.is_numeric]:
        yield f"Merge the rare labels of {listed(names)} before synthesis."
    if is_memorised:
        yield "Regularise the synthesizer, as with larger leaves or an earlier stop. Editing copies hides no one."
