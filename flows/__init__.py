"""Prefect flows: the order of the tasks, and where they run."""
