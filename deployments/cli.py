"""The `dre` command. Each command imports what it needs, so that `dre --help` starts at once."""

import atexit
import gc
import json
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deployments import terminal
from deployments.flags import with_settings
from deployments.imports import import_boosting_alone
from dre.config import DEFAULT_FILE, Config, load_config
from dre.errors import DreError, InputError
from dre.names import checked_name, name_after
from dre.version import __version__
from flows.network import check_address

if TYPE_CHECKING:
    from pydantic import BaseModel

    from dre.reports.report import Report
    from dre.store.releases import Release

EXIT_SERVICE, EXIT_INPUT, EXIT_VERDICT = 1, 2, 3

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Real = Annotated[str, typer.Argument(metavar="REAL", help="The real table, or with --link a folder of tables.")]
Synthetic = Annotated[
    str, typer.Argument(metavar="SYNTHETIC", help="The release: a table, or a folder of copies or linked tables.")
]
Dataset = Annotated[str, typer.Argument(metavar="DATASET")]
Holdout = Annotated[
    str | None, typer.Option(help="Real rows that the synthesizer never saw, scored beside the release.")
]
Metadata = Annotated[str | None, typer.Option(help="An SDV metadata file that declares the columns' types.")]
StorePath = Annotated[str | None, typer.Option(help="A folder or an fsspec URL.", show_default="dre-store")]
ConfigFile = Annotated[str | None, typer.Option("--config", help="The configuration.", show_default=DEFAULT_FILE)]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Check = Annotated[bool, typer.Option("--check", help="Exit with status 3 unless the verdict is pass.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Decide whether a synthetic data release can stand in for the real table."""


@app.command()
@with_settings
def run(
    real: Real,
    synthetic: Synthetic,
    *,
    dataset: Annotated[str | None, typer.Option(help="Its name in the store.", show_default="after REAL")] = None,
    release: Annotated[str | None, typer.Option(help="Its name in the store.", show_default="after SYNTHETIC")] = None,
    store: StorePath = None,
    cluster: Annotated[str | None, typer.Option(help="A Dask scheduler's address.", show_default="a local one")] = None,
    trusted_network: Annotated[
        bool, typer.Option("--trusted-network", help="Allow a cluster on another host that does not use TLS.")
    ] = False,
    holdout: Holdout = None,
    metadata: Metadata = None,
    config_file: ConfigFile = None,
    as_json: Json = False,
    check: Check = False,
    flags: dict[str, Any],
) -> None:
    """Run the pipeline, a Prefect flow on Dask, and publish a versioned report."""
    config = load_config(config_file)
    network = {"cluster": cluster or config.cluster, "trusted_network": trusted_network or config.trusted_network}
    config = config.model_copy(update=network)
    check_address(config.cluster, config.trusted_network)
    dataset = checked_name(name_after(real) if dataset is None else dataset, "dataset")
    name = checked_name(name_after(synthetic) if release is None else release, "release")
    settings = config.settings_for(dataset, flags, metadata)
    tables = {"real": real, "synthetic": synthetic} | ({"holdout": holdout} if holdout else {})

    from dre.store.releases import Release

    job = Release(dataset, name, tables, store or config.resolve(config.store), settings)
    _publish(job, config, as_json, check)


@app.command()
@with_settings
def evaluate(
    real: Real,
    synthetic: Synthetic,
    *,
    out: Annotated[Path | None, typer.Option(help="A folder for report.json and report.html.")] = None,
    weights_out: Annotated[
        Path | None, typer.Option(help="A CSV file for the synthetic rows' ratios and weights.")
    ] = None,
    exposed_out: Annotated[
        Path | None, typer.Option(help="A CSV file for the rows that expose someone. It is as secret as REAL.")
    ] = None,
    holdout: Holdout = None,
    metadata: Metadata = None,
    config_file: ConfigFile = None,
    as_json: Json = False,
    check: Check = False,
    flags: dict[str, Any],
) -> None:
    """Make the same report at once, in this process."""
    settings = load_config(config_file).settings_for(None, flags, metadata)
    _check_folder("--out", out)
    for flag, path in ("--weights-out", weights_out), ("--exposed-out", exposed_out):
        if path and path.exists():
            raise InputError(f"{flag} would overwrite {path}. Remove it, or give another name.")
    if weights_out and exposed_out and weights_out.resolve() == exposed_out.resolve():
        raise InputError("--weights-out and --exposed-out name the same file. Give each its own.")
    with terminal.progress() as progress:
        import_boosting_alone()
        from dre import evaluation

        report = evaluation.evaluate(real, synthetic, holdout=holdout, settings=settings, progress=progress)
    with _writing():
        if out:
            report.save(out)
        if weights_out:
            report.save_weights(weights_out)
        if exposed_out:
            report.save_exposed_rows(exposed_out)
    _finish(report, str(out / "report.html") if out else None, as_json, check)


@app.command()
@with_settings
def repair(
    real: Real,
    synthetic: Synthetic,
    *,
    out: Annotated[Path, typer.Option(help="A new file for the rows, or a new folder if the release is one.")],
    rows: Annotated[int | None, typer.Option(help="How many to keep.", show_default="as many as pass")] = None,
    report_out: Annotated[Path | None, typer.Option(help="A folder for report.json and report.html.")] = None,
    holdout: Holdout = None,
    metadata: Metadata = None,
    config_file: ConfigFile = None,
    as_json: Json = False,
    check: Check = False,
    flags: dict[str, Any],
) -> None:
    """Keep the part of a release that comes nearest to the real table. This voids differential privacy."""
    settings = load_config(config_file).settings_for(None, flags, metadata)
    _check_folder("--report-out", report_out)
    if report_out and report_out.resolve().is_relative_to(out.resolve()):
        raise InputError("--report-out lies within --out. Give each its own place.")
    with terminal.progress() as progress:
        import_boosting_alone()
        from dre import repairing

        repaired = repairing.repair(
            real, synthetic, rows=rows, holdout=holdout, out=out, settings=settings, progress=progress
        )
    terminal.say(f"Wrote {out}.")
    if report_out:
        with _writing():
            repaired.report.save(report_out)
    _finish(repaired.report, str(report_out / "report.html") if report_out else None, as_json, check)


@app.command()
def demo(
    linked: Annotated[bool, typer.Option("--linked", help="Use a simulated clinic's four linked tables.")] = False,
    as_json: Json = False,
) -> None:
    """Run the pipeline on simulated data with planted faults, in the working folder."""
    from deployments.demo import census_release, clinic_release

    config = Config(path=Path(DEFAULT_FILE).absolute())
    _publish((clinic_release if linked else census_release)(Path("dre-demo"), config.store), config, as_json, False)


@app.command()
@with_settings
def compare(
    real: Real,
    synthetic: Annotated[list[str], typer.Argument(metavar="SYNTHETIC...", help="The candidate releases.")],
    *,
    out: Annotated[
        Path | None, typer.Option(help="An .html file for the ranking, or a folder for compare.html.")
    ] = None,
    holdout: Holdout = None,
    metadata: Metadata = None,
    config_file: ConfigFile = None,
    as_json: Json = False,
    flags: dict[str, Any],
) -> None:
    """Rank candidate releases of one real table."""
    settings = load_config(config_file).settings_for(None, flags, metadata)
    page = out / "compare.html" if out and out.suffix.lower() not in (".html", ".htm") else out
    _check_folder("--out", page and page.parent)
    are_distinct = len(set(map(name_after, synthetic))) == len(synthetic)
    with terminal.progress() as progress:
        import_boosting_alone()
        from dre import evaluation

        candidates = {name_after(path): path for path in synthetic} if are_distinct else synthetic
        ranking = evaluation.ranked(real, candidates, holdout, settings, progress)
    if page:
        with _writing():
            page.parent.mkdir(parents=True, exist_ok=True)
            page.write_text(ranking.to_html(), encoding="utf-8")
    _print_json(ranking.standings) if as_json else terminal.show_ranking(ranking.standings, page)


@app.command()
def history(dataset: Dataset, store: StorePath = None, config_file: ConfigFile = None, as_json: Json = False) -> None:
    """Show a data set's releases and versions over time."""
    from dre.store.history import history as entries_of
    from dre.store.versions import Store

    config = load_config(config_file)
    stored = Store(store or config.resolve(config.store))
    if not (entries := entries_of(stored.reports(dataset))):
        raise InputError(f"The store ({stored.location}) has no report of {dataset!r}. Check the name and --store.")
    _print_json(entries) if as_json else terminal.show_history(entries)


@app.command()
def init() -> None:
    """Write a commented dre.toml in the working folder."""
    try:
        with Path(DEFAULT_FILE).open("xb") as file:
            file.write(Path(__file__).with_name("example.toml").read_bytes())
    except OSError as error:
        raise InputError(f"{DEFAULT_FILE} was not written: {error.strerror}.") from None
    terminal.say(f"Wrote {DEFAULT_FILE}. Name your real table and inbox in it, then start `dre serve`.")


@app.command()
def serve(config_file: ConfigFile = None) -> None:
    """Start Prefect and its UI, watch the inboxes, keep the schedules and serve the reports."""
    from deployments.serve import serve_forever

    serve_forever(load_config(config_file or DEFAULT_FILE))


@app.command()
def notify(
    dataset: Dataset,
    file: Annotated[str, typer.Argument(metavar="FILE", help="In the data set's inbox.")],
    config_file: ConfigFile = None,
) -> None:
    """Announce a new release to a running `dre serve`."""
    from deployments.notify import notify_release

    notify_release(load_config(config_file or DEFAULT_FILE), dataset, file)
    terminal.say(f"Announced {file}.")


@app.command()
def worker(
    address: Annotated[str, typer.Argument(metavar="ADDRESS", help="The Dask scheduler's.")],
    processes: Annotated[
        int | None, typer.Option(min=0, help="CPU workers.", show_default="one for each core, up to 4")
    ] = None,
) -> None:
    """Join a Dask cluster, with one more worker for each GPU."""
    from deployments.worker import join_cluster

    join_cluster(address, processes)


def _check_folder(flag: str, path: Path | None) -> None:
    if path and path.exists() and not path.is_dir():
        raise InputError(f"{flag} names a file, {path}. Give a folder.")


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename} cannot be written: {error.strerror}. Choose another place.") from None


def _publish(release: Release, config: Config, as_json: bool, check: bool) -> None:
    from deployments.run import run_flow
    from dre.store.versions import Store

    if report := release.current_report(release.digests()):
        terminal.say(f"Version {report.version} is current: the inputs, settings and code are unchanged.")
    else:
        with terminal.progress() as progress:
            report = run_flow(release, config, progress)
    _finish(report, Store(release.store).locate(report), as_json, check)


def _finish(report: Report, location: str | None, as_json: bool, check: bool) -> None:
    if as_json:
        print(json.dumps(report.to_dict(), indent=1))
    else:
        terminal.show_report(report, location)
    if check and report.verdict.status != "pass":
        raise typer.Exit(EXIT_VERDICT)


def _print_json(records: Sequence[BaseModel]) -> None:
    print(json.dumps([record.model_dump(mode="json") for record in records], indent=1))


def main() -> None:
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own pool reserves gigabytes of addresses.
    # Searching the libraries' modules for garbage, as they load and at exit, takes a fifth of a small run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # This stops as Ctrl-C does, and cleans up.
    warnings.showwarning = lambda message, *_, **__: terminal.say(f"Warning: {message}")
    try:
        app()
    except MemoryError:
        terminal.say("Error: The tables do not fit in memory. Lower --training-rows, or evaluate a random sample.")
        sys.exit(EXIT_INPUT)
    except DreError as error:
        terminal.say(f"Error: {error}")
        if isinstance(error, InputError):
            sys.exit(EXIT_INPUT)
        os._exit(EXIT_SERVICE)  # Prefect's exit handlers would wait for ever on a server that is gone.
