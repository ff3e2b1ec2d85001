"""The library's functions, which run the pipeline in this process."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Unpack

import pandas as pd

from dre import stages
from dre.checks.fidelity.two_sample import TwoSampleTest, either
from dre.columns.declarations import with_sdv_metadata
from dre.errors import InputError
from dre.io.databases import open_inputs
from dre.io.opening import Table, open_table
from dre.linked_pipeline import report_on
from dre.local import LocalExecutor, Progress
from dre.options import Options, with_setting_keywords
from dre.pipeline import ingestion, prepare_real, run_pipeline
from dre.reports.ranking import Ranking, ranking
from dre.reports.report import Report
from dre.settings import Settings
from dre.urls import without_secrets


@with_setting_keywords
def evaluate(
    real: Table,
    synthetic: Table,
    *,
    holdout: Table | None = None,
    settings: Settings | None = None,
    metadata: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Report:
    """Judge whether a synthetic table can stand in for the real one.

    Parameters
    ----------
    real, synthetic : Each is a path or URL, a pandas, Polars or Arrow table, or an array of rows by columns.
        With `links`, each is a folder with a file for each table, or a dict of tables by name.
    holdout : Real rows that the synthesizer never saw. They are scored beside the release, to show what is possible.
    settings : Several of the keywords below at once. A keyword that is given wins over it.
    metadata : The path of an SDV metadata file that declares the columns' types.
    progress : A function that is told the name of each stage as it starts.
    **options

    Returns
    -------
    Report : The verdict with its reasons, the score, where the release is wrong, and each row's ratio and weight.

    Raises
    ------
    InputError : A table or a setting cannot be used. The message names the cause and the remedy.

    Examples
    --------
    >>> import dre, numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> real = pd.DataFrame({"age": rng.integers(18, 90, 600), "region": rng.choice(["north", "south"], 600)})
    >>> release = pd.DataFrame({"age": rng.integers(18, 90, 600), "region": "north"})
    >>> report = dre.evaluate(real, release, seed=1)
    >>> report.verdict.status
    'fail'
    >>> report.findings[0].description
    'region is constant in the release only.'
    """
    chosen = chosen_settings(settings, metadata, options)
    inputs = open_inputs(real, synthetic, holdout, chosen)
    return report_on(LocalExecutor(progress), inputs, chosen)


@with_setting_keywords
def compare(
    real: Table,
    candidates: Mapping[str, Table] | Sequence[Table],
    *,
    holdout: Table | None = None,
    page: str | os.PathLike[str] | None = None,
    settings: Settings | None = None,
    metadata: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Rank several releases of one real table.

    Parameters
    ----------
    real : A path or URL, a pandas, Polars or Arrow table, or an array of rows by columns.
    candidates : The releases by name, or a list of them. In a list, each is named after its path or its position.
    holdout : Real rows that no synthesizer saw. They show what is possible, and allow the membership attack.
    page : An HTML file to write the ranking to, with each release's checks and main findings.
    settings : Several of the keywords below at once. A keyword that is given wins over it.
    metadata : The path of an SDV metadata file that declares the columns' types.
    progress : A function that is told the name of each stage as it starts.
    **options

    Returns
    -------
    DataFrame : A line for each release, the best first, with its `rank`, `name`, `status`, `reason`, `score` and
        `discrepancy`. Releases whose scores lie within their joint 95% margin are `tied`, and share a rank. The scores
        rest on the columns that all candidates have, and each status on all columns.

    Examples
    --------
    >>> import dre, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> real = rng.normal(0, 1, (400, 2))
    >>> standings = dre.compare(real, {"far": rng.normal(2, 1, (400, 2)), "near": rng.normal(0, 1, (400, 2))})
    >>> standings[["rank", "name"]].to_numpy().tolist()
    [[1, 'near'], [2, 'far']]
    """
    found = ranked(real, candidates, holdout, chosen_settings(settings, metadata, options), progress)
    if page is not None:
        Path(page).write_text(found.to_html(), encoding="utf-8")
    return found.to_frame()


def ranked(
    real: Table,
    candidates: Mapping[str, Table] | Sequence[Table],
    holdout: Table | None,
    chosen: Settings,
    progress: Progress | None,
) -> Ranking:
    if not isinstance(candidates, Mapping):
        candidates = dict(zip(_candidate_names(candidates), candidates, strict=True))
    if not candidates:
        raise InputError("There is no candidate to compare. Give at least one release.")
    run = LocalExecutor(progress)
    if chosen.links:
        whole = {
            name: evaluate(real, each, holdout=holdout, settings=chosen, progress=progress)
            for name, each in candidates.items()
        }
        return ranking(whole, whole)
    real_source, beside = (
        open_table(real, "real"),
        {} if holdout is None else {"holdout": open_table(holdout, "holdout")},
    )
    # Files are opened now, so that a wrong path need not wait for the others' turn.
    files = {name: open_table(each, "synthetic") for name, each in candidates.items() if _is_path(each)}
    prepared = prepare_real(run, real_source, chosen, is_reused=len(candidates) + len(beside) > 1)

    def judged(names: Iterable[str], settings: Settings) -> Iterator[tuple[str, Report]]:
        judged_holdout = None
        for name in names:
            sources = {"synthetic": files.get(name) or open_table(candidates[name], "synthetic"), **beside}
            outcome = run_pipeline(run, sources, settings, real=prepared, holdout=judged_holdout)
            judged_holdout, report = outcome.holdout, outcome.report
            del outcome  # Its sample and models need not wait for the next release's.
            yield name, report

    reports = dict(judged(candidates, chosen))
    scored = {name: [column.name for column in report.columns if column.used] for name, report in reports.items()}
    if not (shared := sorted(set.intersection(*map(set, scored.values())))):
        raise InputError("The candidates share no column that can be scored. Leave out the ones that lack most.")
    narrow = chosen.model_copy(
        update={"include": tuple(shared), "rules": (), "analyses": (), "by": None, "target": None}
    )
    rescored = dict(judged((name for name, columns in scored.items() if len(columns) > len(shared)), narrow))
    return ranking(reports, reports | rescored)


@with_setting_keywords
def two_sample_test(
    real: Table, synthetic: Table, *, settings: Settings | None = None, **options: Unpack[Options]
) -> TwoSampleTest:
    """Test whether two tables have one distribution. This is the report's permutation test, alone and much quicker.

    Parameters
    ----------
    real, synthetic : Each is a path or URL, a pandas, Polars or Arrow table, or an array of rows by columns.
    settings : Several of the keywords below at once. A keyword that is given wins over it.
    **options

    Returns
    -------
    TwoSampleTest : Its `p_value` is exact at every sample size, and never below 1 / (1 + permutations).

    Examples
    --------
    >>> import dre, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> dre.two_sample_test(rng.normal(0, 1, (300, 2)), rng.normal(0, 2, (300, 2))).p_value < 0.01
    True
    """
    chosen, run = chosen_settings(settings, None, options), LocalExecutor()
    if chosen.links:
        return evaluate(real, synthetic, settings=chosen).test
    *_, encoder, grouping = prepare_real(run, open_table(real, "real"), chosen, is_reused=False)
    other = ingestion(run, open_table(synthetic, "synthetic"), chosen).grouped(run, grouping)
    comparison = stages.encode(encoder, other, "synthetic", chosen, describe=False)
    tests = [stages.run_test(comparison)]
    if comparison.has_wholes:
        tests.append(stages.run_unit_test(stages.take_census(comparison, encoder, other)))
    return either(tests)


def _is_path(table: Table) -> bool:
    return isinstance(table, str | os.PathLike)


def _candidate_names(tables: Sequence[Table]) -> list[str]:
    """Each one's path without credentials, or its position in the list, or both where two paths would look alike."""
    names = [without_secrets(os.fspath(each)) if _is_path(each) else str(index) for index, each in enumerate(tables)]
    return [name if names.count(name) == 1 else f"{name} ({index})" for index, name in enumerate(names)]


def chosen_settings(base: Settings | None, metadata: str | os.PathLike[str] | None, options: Options) -> Settings:
    settings = Settings.checked({**(base.model_dump() if base else {}), **options})
    return settings if metadata is None else with_sdv_metadata(settings, os.fspath(metadata))
