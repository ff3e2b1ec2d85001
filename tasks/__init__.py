"""Prefect tasks: thin callers of the stages in `dre`."""
