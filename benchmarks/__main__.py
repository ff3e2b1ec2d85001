"""Runs the benchmarks, and writes each one's table into docs/benchmarks.md."""

import argparse
import io
import re
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks import (
    calibration,
    disclosure,
    kernel_pass,
    known_ratios,
    localisation,
    orchestration,
    repair,
    rules,
    sensitivity,
    speed,
    units,
)

PARTS: list[Callable[[argparse.Namespace], None]] = [
    sensitivity.releases,
    sensitivity.faults,
    sensitivity.needle,
    sensitivity.text,
    disclosure.attacks,
    disclosure.copies,
    disclosure.edits,
    disclosure.innocents,
    disclosure.growth,
    units.sequences,
    units.links,
    units.histories,
    units.people,
    units.clusters,
    units.prize,
    units.crowd,
    calibration.rejections,
    calibration.verdicts,
    calibration.alarms,
    calibration.ranking,
    rules.breaches,
    localisation.planted,
    repair.repairs,
    repair.obstacles,
    repair.leaks,
    known_ratios.peer,
    known_ratios.solver,
    speed.mostlyai,
    speed.six,
    speed.large,
    speed.small,
    speed.tall,
    speed.wide,
    orchestration.overhead,
    orchestration.workers,
    kernel_pass.kernel,
    kernel_pass.gpu,
]


def write_table(page: Path, name: str, table: str) -> None:
    """Between the page's two comments that carry the name."""
    place = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
    text, count = place.subn(lambda _: f"\n{table}\n", page.read_text())
    if count != 1:
        raise SystemExit(f"{page} has no place for {name}.")
    page.write_text(text)


def main() -> None:
    named = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all: {', '.join(named)}")
    parser.add_argument("--data", type=Path, help="the folder of public tables")
    parser.add_argument("--peers", type=Path, help="the Python of an environment with the peers")
    parser.add_argument("--anonymeter", type=Path, help="the Python of an environment with anonymeter")
    parser.add_argument("--earlier", type=Path, help="the dre command of commit 5f883be")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the runs; the page is then left alone")
    parser.add_argument("--page", type=Path, default=Path(__file__).parents[1] / "docs/benchmarks.md")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(named):
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in options.parts or named:
        print(f"### {name}\n", flush=True)
        with redirect_stdout(io.StringIO()) as table:
            named[name](options)
        print(table.getvalue(), flush=True)
        if options.scale == 1:
            write_table(options.page, name, table.getvalue())


if __name__ == "__main__":
    main()
