"""Decides whether a synthetic data release can stand in for the real table."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that the command starts without the numerical libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
