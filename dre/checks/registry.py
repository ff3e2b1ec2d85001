"""The checks, in the order in which a report shows them.

A check named NAME is the `CHECK` of the file NAME/check.py in this folder, and its part of the page is the template
checks/NAME.html. `CheckName` in the settings lists the names, so that `--require` knows them without loading a check.
"""

from importlib import import_module
from typing import TYPE_CHECKING, get_args

from dre.checks.check import Check
from dre.settings import CheckName

CHECKS: dict[str, Check] = {name: import_module(f"dre.checks.{name}.check").CHECK for name in get_args(CheckName)}

if TYPE_CHECKING:  # A type checker cannot follow the registry, so it is shown the sections that the source refers to.
    from dre.checks.disclosure.check import DisclosureSection
    from dre.checks.fidelity.check import Diagnosis
    from dre.checks.purposes.check import Purposes
    from dre.checks.rules.check import BrokenRules
    from dre.checks.structure.check import Structure

    class Sections(DisclosureSection, Purposes, Structure, BrokenRules, Diagnosis): ...

else:
    # Pydantic lists the fields of the last base first.
    Sections = type("Sections", tuple(check.section for check in CHECKS.values() if check.section)[::-1], {})
