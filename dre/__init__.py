"""Decides whether a synthetic data release can stand in for the real table."""

# The names are imported on first use, so that the command starts without the numerical libraries.
lazy from dre.errors import ConvergenceWarning, DreError, InputError
lazy from dre.estimators.density_ratio import DensityRatio
lazy from dre.estimators.ensemble import ImportanceWeightedEnsemble, ImportanceWeightedValidation
lazy from dre.evaluation import compare, evaluate, two_sample_test
lazy from dre.repairing import Repaired, repair
lazy from dre.reports.report import Report
lazy from dre.settings import Settings
lazy from dre.store.versions import Store
lazy from dre.version import __version__

__all__ = [
    "ConvergenceWarning",
    "DensityRatio",
    "DreError",
    "ImportanceWeightedEnsemble",
    "ImportanceWeightedValidation",
    "InputError",
    "Repaired",
    "Report",
    "Settings",
    "Store",
    "__version__",
    "compare",
    "evaluate",
    "repair",
    "two_sample_test",
]
