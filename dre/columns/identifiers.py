"""Recognising identifiers, however often they repeat: by the look of their values, or by their column's name."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.cells import Cells
from dre.columns.matching import as_words
from dre.columns.numbers import matches
from dre.columns.prose import is_prose
from dre.models.arrays import Flags, Ints, evenly_spaced

PROBE_VALUES = 2_000
MIN_BY_LOOK = 10  # Fewer distinct values than this serve as categories, whatever they look like.
MIN_BY_NAME = 20
MANY_NAMES = 100  # A column that is only called "name" may list so many products or places.
MIN_GIVEN_SHARE = 0.2  # Among people's names, at least this share start with one of the common given names.
MIN_CHECKED_SHARE = 0.8  # This share of card numbers must have the right check digit. One in ten has it by chance.

EMAIL = r"""[^\s@<>()\[\],;:"]+@[^\s@<>()\[\],;:"]+\.[A-Za-z]{2,}"""
_PHONE = (
    r"\+\d([ ()-]{0,2}\d){9,14}\b|(\(\d{3}\) ?|\b\d{3}[-. ])\d{3}[-. ]\d{4}(x\d+)?\b"
    r"|\b0[1-9]\d{0,3}\)?[ /-]\d{3,5}[ -]?\d{3,4}\b|\b0[1-9]([ .-]\d\d){4}\b|\b07\d{9}\b"
)
_NATIONAL_NUMBER = r"\b\d{3}[- ]\d\d[- ]\d{4}\b|\b[A-Z]{2}( ?\d\d){3} ?[A-D]\b|\b\d{3}\.\d{3}\.\d{3}-\d\d\b"
_IBAN = r"(?i:\b[a-z]{2}\d\d ?[a-z\d]{4}( ?\d{4}){2}( ?[a-z\d]{1,4}){0,5}\b)"
_GROUPED_CARD = r"\b\d{4}([ -]\d{4}){3}\b|\b\d{4}[ -]\d{6}[ -]\d{5}\b"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IP_ADDRESS = (
    rf"\b{_OCTET}(\.{_OCTET}){{3}}\b"
    r"|(?i:\b([\da-f]{1,4}:){5,7}[\da-f]{1,4}\b|\b[\da-f]{4}(:[\da-f]{1,4})*::[\da-f:]+\b)"
)
_HEX = r"(?i:\b[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\b|(\b|_|0x)[\da-f]{16,}\b)"
_STREET_ADDRESS = (
    r"(?i:\b\d{1,5}[a-z]?,? ([^\s\d]\S* |\d+(st|nd|rd|th) ){1,4}"
    r"(street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|boulevard|blvd|court|ct|place|square|close|terrace|crescent"
    r"|gardens|highway|parkway|apt|suite)(\.?$|[.,\n]| (apt|suite|unit|flat|[nsew]{1,2})\b| (?-i:[A-Z#]))"
    r"|\b\d{1,4},? (rue|avenue|boulevard|chemin) \S|^(via|calle|rua|avenida|ul\.) \D{4,} \d{1,4}\b"
    r"|(straße|strasse|str\.|weg|platz|gasse|allee|straat|laan|gatan|vej) \d{1,4}[a-z]?\b)"
    r"|^\d{1,5} .*, [A-Z]{2} \d{5}\b"
)
_LOOKS_LIKE_A_STREET = r"(?i)\b\d (wheel|speed) |\b\d+ ?(gb|tb) "  # Cars and computers have drives too.

_PEOPLE = "customer|cust|client|patient|user|person|respondent|participant|employee|student|member"
_HOLDERS = f"{_PEOPLE}|pat|subject|subj|emp|staff|household|hh|account|acct|card|policy|passport|visitor|guest|donor"
_OWN_NUMBER = re.compile(
    rf"(\w+ )?({_HOLDERS}) ?(id|key|uu?id|guid|no|nr|nbr|number|ref|identifier|hash)|id ({_HOLDERS})"
    r"|(\w+ )?(ssn|iban|mrn|nino|imei|passport|user ?name|login name|(social security|nhs|insurance) (no|number))"
    r"|(\w+ )?(e ?mail( address)?|(tele|cell ?)?phone( no| number)?|mobile (no|number))( \d)?|national id|tax id"
)
_WHOSE = (
    f"{_PEOPLE}|first|last|middle|full|given|family|maiden|sur|fore|nick|contact|host|owner|doctor|physician|driver"
    "|guest|passenger|holder|mother|father|spouse"
)
_SHARED_LABEL = re.compile(
    rf"(\w+ )?({_WHOSE})( s)? ?name|(\w+ )?(address|addr)( ?(line ?)?\d)?|street address|(vor|nach)name"
)
_THINGS = re.compile(
    r"\b(product|item|article|sku|store|shop|branch|site|warehouse|category|brand|model|campaign|plan|region|version"
    r"|build|release|commit|department|hospital|school|course|type|group|class|variant|experiment|app)(id|s)?\b"
)
KEY_WORD = re.compile(
    r"(^id\b|\b(key|no|nr|nbr|num|number|code|ref|reference|identifier|hash|uuid|guid|seqn?|mrn|ssn|pk|serial(no)?)\b"
    r"|id$|nummer$)"
)
_PERSON_WORD = re.compile(
    rf"\b({_HOLDERS}|people|individual|player|family|families|citizen|resident|driver|pupil|child|children|worker"
    r"|subscriber|borrower|applicant|passenger|voter|taxpayer|beneficiary|beneficiaries|p|u|case)s?( \d)?$"
)
_SHARED_WORD = re.compile(
    r"\b(district|county|counties|country|countries|city|cities|town|state|province|municipality|area|zone|zip|postcode"
    r"|postal|tract|location|place|station|clinic|ward|facility|team|categories|branches|classes|diagnosis|diagnoses"
    r"|icd|drug|procedure|concept|occupation|industry|currency|language|status|genre|movie|merchant|supplier|vendor"
    r"|lookup|dim|calendar)(id|s)?\b"
)
_VERSION = re.compile(r"\b(version|ver|build|release|firmware|section|oid|ec)\b")
_GIVEN_NAMES = (
    "adam|ahmed|alan|alex|ali|alice|amanda|amy|ana|andrea|andrew|angela|ann|anna|anne|anthony|ashley|barbara|ben|bob"
    "|brian|carlos|carol|charles|chris|christopher|daniel|david|edward|elena|elizabeth|emily|emma|eric|eva|fatima"
    "|frank|george|grace|hannah|hans|helen|henry|ivan|jack|james|jan|jane|jason|jean|jennifer|jessica|john|jose"
    "|joseph|joshua|juan|julia|karen|kevin|kimberly|laura|liam|linda|lisa|lucas|luis|maria|marie|mark|mary|matthew"
    "|melissa|michael|michelle|mohammed|nancy|noah|oliver|olivia|omar|patricia|paul|peter|pierre|priya|richard"
    "|robert|ryan|sara|sarah|sofia|sophie|stephanie|steven|susan|thomas|tom|wei|william"
)
_MEASUREMENT = r"^[-+]?(\d{1,10}|\d*[.,]\d+|\d*[.,]?\d+[eE][-+]?\d{1,3})$"
_FRACTION = r"^[-+]?(\d*[.,]\d|\d+[eE][-+]\d+$)"
_FULL_NAME = r"^\p{Lu}[\pL.'-]*,?( \p{Lu}[\pL.'-]*){1,2}$"


def is_unique_to_a_person(name: str, values: pa.Array) -> bool:
    """Whether two people would hardly ever share a value, given a column's name and its distinct values as text."""
    words, values = as_words(name), _probe(values.drop_null())
    if not len(values) or is_prose(words, values):
        return False
    if _has_own_look(words, values).mean() > 0.5 or _are_card_numbers(values):
        return True
    if re.fullmatch(_PEOPLE, words) and matches(values, r"\d").mean() < 0.5:  # A "patient" may be a name.
        return False
    return len(values) >= MIN_BY_NAME and _is_named_own_number(words, values)


def is_named_for_people(name: str) -> bool:
    """Whether a table or a key is named after people, or after something that is one person's or one family's."""
    return bool(_PERSON_WORD.search(KEY_WORD.sub("", as_words(name)).strip()))


def is_named_for_things(name: str) -> bool:
    """Whether a table or a key is named after something that many people share."""
    words = re.sub(r"\bgroup(id|s)?\b", "", as_words(name))  # Tools for sequences call each person's rows a group.
    return bool(_THINGS.search(words) or _SHARED_WORD.search(words))


def holds_identifiers(name: str, stored: Cells) -> bool:
    """Whether a real column, before it is read, says who its rows are about or where they live."""
    words, numbers = as_words(name), stored.numbers[~np.isnan(stored.numbers)]
    if len(numbers):
        may_identify = numbers.min() >= 1e12 or _OWN_NUMBER.fullmatch(words) or re.fullmatch(_PEOPLE, words)
        if not may_identify or stored.meaning != "numeric" or (numbers != numbers.round()).any():
            return False
        stored = stored.all_labels()
    if len(stored.vocabulary) < MIN_BY_LOOK:
        return False
    values, counts = _probe(stored.vocabulary), evenly_spaced(stored.label_counts, PROBE_VALUES)
    if len(values) >= MIN_BY_NAME and _is_named_own_number(words, values):
        return True
    if matches(values, _MEASUREMENT).mean() > 0.9:
        return False
    if _fill_the_column(looks_identifying(name, values), counts) or _are_card_numbers(values):
        return True
    return len(values) >= MIN_BY_NAME and _are_names_or_addresses(words, values)


def looks_identifying(name: str, texts: pa.Array) -> Flags:
    """Which texts of the named column hold an e-mail address, a phone number, a street address or the like."""
    found = matches(texts, r"@|(?s:\d.{4}|.{4}\d)")  # Most labels end here, which saves compiling the long patterns.
    texts = texts.filter(found)
    is_address = matches(texts, _STREET_ADDRESS) & ~matches(texts, _LOOKS_LIKE_A_STREET)
    found[found] = is_address | _has_own_look(as_words(name), texts)
    return found


def _probe(values: pa.Array) -> pa.Array:
    return values.take(evenly_spaced(np.arange(len(values)), PROBE_VALUES)).cast(pa.large_string())


def _has_own_look(words: str, texts: pa.Array) -> Flags:
    patterns = [EMAIL, _PHONE, _NATIONAL_NUMBER, _IBAN, _GROUPED_CARD] + [_IP_ADDRESS] * (not _VERSION.search(words))
    found = matches(texts, "|".join(patterns))
    if _THINGS.search(words) and not _OWN_NUMBER.fullmatch(words):
        return found
    # Long numbers are made of hexadecimal digits too.
    return found | (matches(texts, _HEX) & matches(texts, r"(?i)[a-f]\d|\d[a-f]") & ~matches(texts, _FRACTION))


def _fill_the_column(chosen: Flags, counts: Ints) -> bool:
    """Whether most rows hold a chosen value, apart from those with one placeholder such as "none"."""
    others = counts[~chosen]
    return bool(chosen.sum() >= MIN_BY_LOOK and counts[chosen].sum() > others.sum() - others.max(initial=0))


def _are_card_numbers(values: pa.Array) -> bool:
    is_long = matches(values, r"^[1-6]\d{12,18}$")
    if is_long.sum() < max(MIN_BY_LOOK, len(values) / 2):
        return False
    digits = np.array([list(map(int, text.zfill(19))) for text in values.filter(is_long).to_pylist()])
    digits[:, 1::2] = np.add(*np.divmod(2 * digits[:, 1::2], 10))  # This is Luhn's check.
    return bool(np.mean(digits.sum(axis=1) % 10 == 0) >= MIN_CHECKED_SHARE)


def _is_named_own_number(words: str, values: pa.Array) -> bool:
    if not (_OWN_NUMBER.fullmatch(words) or re.fullmatch(_PEOPLE, words)):
        return False
    if matches(values, r"^-?\d*\.\d*[1-9]\d*$|^-\d+$|^\d{4}-\d\d-\d\d").mean() > 0.2:  # These are measurements.
        return False
    if re.search(r"(phone|mail)( \d)?$", words):  # Such a column may hold a model of phone, or minutes of use.
        return bool(matches(values, r"@|(\d\D{0,2}){7}").mean() > 0.5)
    return not re.fullmatch(_PEOPLE, words) or bool(matches(values, r"^\S+$").mean() > 0.5)


def _are_names_or_addresses(words: str, values: pa.Array) -> bool:
    if matches(values, r"[^\d\s.,:/+-]").mean() < 0.5:
        return False
    if _SHARED_LABEL.fullmatch(words) or re.fullmatch(_PEOPLE, words):
        return True
    if _THINGS.search(words):
        return False
    has_given_name = matches(values, rf"(?i)^(\S+, )?({_GIVEN_NAMES}) \S|, ({_GIVEN_NAMES})$")
    is_likely = has_given_name.mean() >= MIN_GIVEN_SHARE or (words == "name" and len(values) > MANY_NAMES)
    return bool(is_likely and matches(pc.utf8_title(values), _FULL_NAME).mean() > 0.8)
