"""Choosing the rows of a release that together come nearest to the real table."""
