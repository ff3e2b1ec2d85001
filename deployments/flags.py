"""The command's flags for `Settings`, made from the model so that each setting is declared once."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, get_origin

import typer

from dre.settings import Settings

_SINGULAR = {name: f"--{name[:-1]}" for name in ("types", "models", "rules", "keys", "links", "lookups")}
_SINGULAR["analyses"] = "--analysis"


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's parameter `flags` by one option for each setting; it gets those that were given."""

    @wraps(command)
    def call(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in Settings.model_fields}
        command(**arguments, flags={name: value for name, value in given.items() if value not in (None, [])})

    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "flags"]
    parameters = own + [_option(name) for name in Settings.model_fields]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def _option(name: str) -> inspect.Parameter:
    """Values stay text here: the model parses them, and words the errors."""
    field = Settings.model_fields[name]
    flag, default = f"--{name.replace('_', '-')}", field.get_default(call_default_factory=True)
    repeats = get_origin(field.annotation) in (tuple, dict)
    kind: Any = list[str] if repeats else bool if field.annotation is bool else str
    spellings = [f"{flag}/--no-{flag[2:]}"] if kind is bool else [flag, *filter(None, [_SINGULAR.get(name)])]
    shown = ",".join(default) if repeats else "" if default is None else str(default)
    option = typer.Option(
        *spellings,
        help=f"{field.description}{' May be repeated.' if repeats else ''}",
        show_default=shown or False,
        metavar="" if kind is bool else "VALUE",
        rich_help_panel="Settings",
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )
