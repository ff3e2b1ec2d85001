"""The paper's tables and figures, as docs/paper.md shows them. Run `python -m benchmarks.paper --help`."""
