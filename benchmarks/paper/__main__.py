"""Makes the paper's tables and figures. A stopped run resumes from the folder of results."""

import argparse
import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from benchmarks.__main__ import write_table
from benchmarks.paper import mixture_tables
from benchmarks.paper.adaptation.tables import study_tables
from benchmarks.paper.presets import PRESETS, STUDIES
from benchmarks.paper.running import Run
from dre.errors import DreError

ON_MIXTURES: dict[str, Callable[[Run], None]] = {
    part.__name__: part
    for part in (
        mixture_tables.table1,
        mixture_tables.table3,
        mixture_tables.figure2,
        mixture_tables.printed,
        mixture_tables.rate,
    )
}
ON_DOMAINS = {"table2": ["domainnet"], "table4": ["amazon-reviews", "hhar", "uci-har"]}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.paper", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=[*ON_MIXTURES, *ON_DOMAINS])
    parser.add_argument("--preset", choices=list(PRESETS), default="small")
    parser.add_argument("--results", type=Path, default=Path("paper-results"), help="the folder to resume from")
    parser.add_argument("--page", type=Path, help="write the tables into this page, and the figures beside it")
    parser.add_argument("--cluster", help="the address of a Dask cluster that sees the same folders")
    for name in STUDIES:
        parser.add_argument(f"--{name}", dest=name, type=Path, metavar="FOLDER")
    options = parser.parse_args(arguments)
    folders = {name: folder for name in STUDIES if (folder := getattr(options, name))}
    figures = options.page.with_suffix("") if options.page else options.results
    run = Run(PRESETS[options.preset], options.results, figures, folders, options.cluster)

    sections: dict[str, Callable[[Run], None]] = {}
    for part in options.parts:
        if part in ON_MIXTURES:
            sections[part] = ON_MIXTURES[part]
        elif given := [name for name in ON_DOMAINS[part] if name in folders]:
            sections |= {name: partial(study_tables, name=name) for name in given}
        else:
            parser.error(f"{part} needs {' or '.join(f'--{name} FOLDER' for name in ON_DOMAINS[part])}")
    with run.services:
        for name, section in sections.items():
            try:
                with redirect_stdout(io.StringIO()) as table:
                    section(run)
            except DreError as error:
                parser.exit(2, f"{error}\n")
            print(f"### {name}\n\n{table.getvalue()}", flush=True)
            if options.page:
                write_table(options.page, name, table.getvalue())


if __name__ == "__main__":
    main()
