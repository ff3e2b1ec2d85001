"""Decides whether a synthetic data release can stand in for the real table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dre.version import __version__

if TYPE_CHECKING:
    from dre.errors import ConvergenceWarning, DreError, InputError
    from dre.estimators.density_ratio import DensityRatio
    from dre.estimators.ensemble import ImportanceWeightedEnsemble, ImportanceWeightedValidation
    from dre.evaluation import compare, evaluate, two_sample_test
    from dre.reports.report import Report
    from dre.settings import Settings
    from dre.store.versions import Store

__all__ = [
    "ConvergenceWarning",
    "DensityRatio",
    "DreError",
    "ImportanceWeightedEnsemble",
    "ImportanceWeightedValidation",
    "InputError",
    "Report",
    "Settings",
    "Store",
    "__version__",
    "compare",
    "evaluate",
    "two_sample_test",
]

# Imported on first use, so that the command starts without the numerical libraries.
_HOMES = {
    **dict.fromkeys(["ConvergenceWarning", "DreError", "InputError"], "errors"),
    **dict.fromkeys(["compare", "evaluate", "two_sample_test"], "evaluation"),
    **dict.fromkeys(["ImportanceWeightedEnsemble", "ImportanceWeightedValidation"], "estimators.ensemble"),
    "DensityRatio": "estimators.density_ratio",
    "Report": "reports.report",
    "Settings": "settings",
    "Store": "store.versions",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dre' has no attribute {name!r}")
    return getattr(import_module(f"dre.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
