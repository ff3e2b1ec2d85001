"""Linked tables: how they hang together, what is counted along their links, and their one report."""
