"""The settings as keywords of the library's functions, in a form that `help()` and editors can show."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from dre.settings import CheckName, Combine, Kind, LossName, Settings

Names = str | Sequence[str]

_PLACEHOLDER = "**options\n"


class Options(TypedDict, total=False):
    """The fields of `Settings`, with the types that it accepts. Editors read no class that is made at run time."""

    seed: int
    models: Names
    loss: LossName
    combine: Combine
    nonnegative: bool
    folds: int
    centres: int | None
    max_iterations: int
    training_rows: int
    device: Literal["auto", "cpu", "cuda"]
    memory_mb: int
    types: Mapping[str, Kind]
    exclude: Names
    include: Names
    missing: Names
    date_format: Names
    decimal: Literal[".", ","] | None
    sheet: str | None
    weight: str | None
    copies: str | None
    unit: str | None
    order: Names
    links: Names
    lookups: Names
    rules: Names
    analyses: Names
    by: str | None
    target: str | None
    keys: Names
    sensitive: Names
    permutations: int
    test_rows: int
    copy_rows: int
    require: CheckName | Sequence[CheckName]
    min_score: float
    min_rows: int
    max_copy_share: float
    max_verbatim_share: float | None
    max_membership_rate: float
    max_inference_gain: float
    max_breach_share: float
    max_effect_gap: float
    max_lost_share: float


def with_setting_keywords[Function: Callable[..., Any]](function: Function) -> Function:
    """Spell out a function's `**options` in its signature, and in its docstring's list of parameters."""
    own = inspect.signature(function)
    parameters = [each for each in own.parameters.values() if each.kind is not each.VAR_KEYWORD]
    for name, field in Settings.model_fields.items():
        default, kind = field.get_default(call_default_factory=True), Options.__annotations__[name]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind))
    function.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    described = "".join(f"{name} : {field.description}\n" for name, field in Settings.model_fields.items())
    function.__doc__ = (inspect.getdoc(function) or "").replace(_PLACEHOLDER, described)
    return function
