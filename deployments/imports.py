"""A quicker start for the commands that train in their own process."""

import sys
from importlib import import_module


def import_boosting_alone() -> None:
    """LightGBM imports scikit-learn if it can, for estimators that no command uses. That takes half a second."""
    if "sklearn" not in sys.modules:
        sys.modules["sklearn"] = None  # type: ignore[assignment]
        try:
            import_module("lightgbm")
        finally:
            del sys.modules["sklearn"]
