"""Numbers as people spell them."""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.raw import DecimalMark
from dre.models.arrays import Flags, Floats

EXACT_WHOLE = 2**53  # From here on, float64 cannot hold every whole number.
LARGEST = 1e150  # Numbers are clipped to this, so that their squares stay finite.
PRINTING_ERROR = 1e-14  # This is a relative error. R and spreadsheets keep 15 digits.

_GROUPING = " '’\u00a0\u202f"  # noqa: RUF001
_CURRENCY = r"^([-+]?)\s*[$€£¥]\s*|[\s\x{a0}]*[$€£¥%]$"
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_THOUSANDS_OR_DECIMALS = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"


@dataclass(frozen=True)
class NumberReadings:
    """Texts read with a decimal point and with a decimal comma; NaN where that gives no number."""

    point: Floats
    comma: Floats

    @property
    def is_number(self) -> Flags:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def is_ambiguous(self) -> Flags:
        return (self.point < self.comma) | (self.point > self.comma)

    @property
    def marks_shown(self) -> set[DecimalMark]:
        """The decimal marks that some text cannot be read without."""
        needed: dict[DecimalMark, Floats] = {".": self.comma, ",": self.point}
        return {mark for mark, other in needed.items() if (self.is_number & np.isnan(other)).any()}

    def values(self, mark: DecimalMark) -> Floats:
        first, second = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return np.where(np.isnan(first), second, first)


def matches(texts: pa.Array, pattern: str) -> Flags:
    if not len(texts):  # Compiling the pattern would take longer than all else about a typed column.
        return np.zeros(0, bool)
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def rewritten(texts: pa.Array, *rules: tuple[str, str]) -> pa.Array:
    """With each pattern replaced in turn."""
    for pattern, replacement in rules if len(texts) else ():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def without_mark(number: float) -> str:
    """A true number among texts gets no decimal mark, so that it says nothing of how the texts are spelled."""
    if not math.isfinite(number):
        return str(number)
    if number.is_integer() and abs(number) < EXACT_WHOLE:
        return str(int(number))
    negative, digits, exponent = Decimal(repr(number)).as_tuple()
    return f"{'-' * negative}{''.join(map(str, digits))}e{exponent}"


def read_numbers(texts: pa.Array) -> NumberReadings:
    point, comma = np.full((2, len(texts)), np.nan)
    plain = matches(texts, _PLAIN)
    quick = plain & ~matches(texts, _THOUSANDS_OR_DECIMALS)
    point[quick] = _to_floats(texts.filter(quick))
    comma[quick] = np.where(matches(texts.filter(quick), r"\."), np.nan, point[quick])
    rest = ~quick & matches(texts, r"\d")
    if rest.any():
        spelled = pc.replace_substring(texts.filter(rest), "−", "-")
        # Accountants write -5 as (5) or 5-.
        spelled = pc.replace_substring_regex(spelled, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
        scale = np.where(matches(spelled, "%$"), 100, 1)
        spelled = pc.replace_substring_regex(spelled, _CURRENCY, r"\1")
        point[rest], comma[rest] = (
            _read_with(spelled, ".", ",") / scale,
            _read_with(spelled, ",", ".") / scale,
        )
    return NumberReadings(point, comma)


def _read_with(texts: pa.Array, mark: str, separator: str) -> Floats:
    grouping = f"[{separator}{_GROUPING}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+|[1-9]\d?(,\d\d)+{grouping}\d{{3}})"
    fits = matches(texts, rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$")
    bare = pc.replace_substring(pc.replace_substring_regex(texts.filter(fits), grouping, ""), mark, ".")
    values = np.full(len(texts), np.nan)
    values[fits] = _to_floats(bare)
    return values


def _to_floats(texts: pa.Array) -> Floats:
    return pc.cast(texts, pa.float64()).to_numpy()
