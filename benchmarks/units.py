"""Panels, sequences and linked tables: what is found, false alarms, and the cost."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet

import dre
from benchmarks.commands import DRE, TABLES, WRITTEN_ROWS, measure, score_and_stages, scratch
from benchmarks.common import header, in_parallel, public_table, row
from benchmarks.known_ratios import PEERS_SCRIPT

Tables = dict[str, pd.DataFrame]

BERKA_PARENTS = {
    "account": ["district"],
    "client": ["district"],
    "disposition": ["account", "client"],
    "card": ["disposition"],
    "loan": ["account"],
    "orders": ["account"],
    "transaction": ["account"],
}
SETTINGS: dict[str, dict[str, Any]] = {
    "prize-sequential": {"order": "rows"},
    "baseball-seasons": {"links": "seasons.players_id=players.id", "order": "seasons.year"},
    "berka": {
        "links": [f"{child}.{each}_id={each}.{each}_id" for child, own in BERKA_PARENTS.items() for each in own],
        "order": "transaction.date",
    },
}
PEOPLE = 3_000
COPIED_SHARE = 0.02


def _berka(data: Path, accounts: np.ndarray) -> Tables:
    tables = {name: public_table(data, f"berka/real/{name}") for name in ("district", *BERKA_PARENTS)}
    kept = {name: each[each["account_id"].isin(accounts)] for name, each in tables.items() if "account_id" in each}
    for name, key in (("client", "client_id"), ("card", "disposition_id")):
        kept[name] = tables[name][tables[name][key].isin(kept["disposition"][key])]
    return tables | kept


def _baseball(data: Path, side: str) -> Tables:
    return {name: public_table(data, f"baseball-seasons/{side}/{name}.parquet") for name in ("players", "seasons")}


def _everyone(data: Path, name: str) -> np.ndarray:
    table, key = {
        "berka": ("berka/real/account", "account_id"),
        "baseball-seasons": ("baseball-seasons/real/players.parquet", "id"),
        "prize-sequential": ("prize-sequential/real", "group_id"),
    }[name]
    return np.asarray(public_table(data, table)[key].unique())


def _of_people(data: Path, name: str, people: np.ndarray) -> Any:
    if name == "berka":
        return _berka(data, people)
    if name == "prize-sequential":
        return (rows := public_table(data, "prize-sequential/real"))[rows["group_id"].isin(people)]
    players, seasons = _baseball(data, "real").values()
    return {"players": players[players["id"].isin(people)], "seasons": seasons[seasons["players_id"].isin(people)]}


def _split(seed: int, data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    people = np.random.default_rng(seed).permutation(_everyone(data, name))[: 2 * PEOPLE]
    return people[::2], people[1::2]


def _status(report: dre.Report, check: str) -> str:
    return next(each.status for each in report.verdict.checks if each.name == check)


def sequences(options: Namespace) -> None:
    header("Real against", "Whole units, bits", "AUC", "Single rows, bits", "Most blame", "Disclosure")
    pairs: dict[str, tuple[Any, Any, dict[str, Any]]] = {}
    for name in ("releases/gandagorn", "releases/benels", "holdout"):
        tables = (public_table(options.data, f"prize-sequential/{each}") for each in ("real", name))
        pairs[f"prize-sequential, {name}"] = next(tables), next(tables), SETTINGS["prize-sequential"]
    for name in ("releases/mostly", "holdout"):
        real, other = _baseball(options.data, "real"), _baseball(options.data, name)
        pairs[f"baseball-seasons, {name}, seasons alone"] = real["seasons"], other["seasons"], {"order": "year"}
        pairs[f"baseball-seasons, {name}, with players"] = real, other, SETTINGS["baseball-seasons"]
    for name, (real, other, settings) in pairs.items():
        report = dre.evaluate(real, other, **settings)
        assert report.units
        bits = (f"{1 - each:.3f}" for each in (report.utility.score, report.units.row_score))
        blamed = report.units.blame[0].kind if report.units.blame else ""
        auc = f"{report.propensity.auc:.2f}"
        row(name.replace("releases/", ""), next(bits), auc, next(bits), blamed, _status(report, "disclosure"))


def _halves_verdict(seed: int, data: Path, name: str) -> str:
    real, other = (_of_people(data, name, each) for each in _split(seed, data, name))
    verdict = dre.evaluate(real, other, seed=seed, **SETTINGS[name]).verdict
    checks = [each.name for each in verdict.checks if each.status == verdict.status != "pass"]
    return verdict.status + f" ({', '.join(checks)})" * bool(checks)


def people(options: Namespace) -> None:
    header("Halves by person of", "People a side", "Verdicts")
    for name in SETTINGS:
        verdicts = Counter(in_parallel(_halves_verdict, 30 * options.scale, options.data, name))
        size = len(_split(0, options.data, name)[0])
        row(name, f"{size:,}", ", ".join(f"{count} {status}" for status, count in verdicts.most_common()))


def _clustered_p_value(seed: int, sizes: str) -> float:
    rng = np.random.default_rng(seed)

    def table() -> pd.DataFrame:
        counts = np.full(200, 8) if sizes == "8 each" else np.minimum(rng.zipf(1.6, 200), 1_000)
        person = np.repeat(np.arange(200), counts)
        # A person's traits also depend on their number of rows.
        traits = (rng.normal(size=(200, 3)) + np.log(counts)[:, None] / 2)[person]
        rows = pd.DataFrame(traits + rng.normal(0, [0, 0.1, 1], traits.shape), columns=["a", "b", "c"])
        return rows.assign(person_id=person, town=rng.integers(30, size=200).astype(str)[person])

    return dre.two_sample_test(table(), table(), seed=seed, permutations=199).p_value


def clusters(options: Namespace) -> None:
    header("Rows of each of 200 people a side", "Runs", "Rejected at 5%")
    for sizes in ("8 each", "1 to 1,000, Zipf"):
        p_values = np.array(in_parallel(_clustered_p_value, 500 * options.scale, sizes))
        row(sizes, len(p_values), f"{np.mean(p_values <= 0.05):.1%}")


def _link_faults(tables: Tables, rng: np.random.Generator) -> Iterator[tuple[str, Tables, dict[str, Any]]]:
    accounts, cards, steps = tables["account"]["account_id"], tables["card"], tables["transaction"]
    dealt = dict(zip(accounts, rng.permutation(accounts), strict=True))
    for name in ("transaction", "orders", "loan"):
        yield f"{name} dealt to other accounts", {name: tables[name].replace({"account_id": dealt})}, {}
    yield "A fifth of the orders dropped", {"orders": tables["orders"].sample(frac=0.8, random_state=rng)}, {}
    orphans = steps["account_id"].mask(rng.random(len(steps)) < 0.01, -1)
    yield "1% of the transactions orphaned", {"transaction": steps.assign(account_id=orphans)}, {}
    yield "Cards' dates dealt among the cards", {"card": cards.assign(issued=rng.permutation(cards["issued"]))}, {}
    dates = steps.groupby("account_id")["date"].transform(rng.permutation)
    yield "Dates shuffled within accounts", {"transaction": steps.assign(date=dates)}, {}
    shuffled = {"transaction": steps.sample(frac=1, random_state=rng)}
    yield "Rows shuffled, with `--order transaction.rows`", shuffled, {"order": "transaction.rows"}


def _link_fault(number: int, data: Path) -> tuple[str, ...]:
    real, other = (_berka(data, each) for each in _split(number, data, "berka"))
    name, changed, settings = list(_link_faults(other, np.random.default_rng(number)))[number]
    report = dre.evaluate(real, other | changed, seed=number, **SETTINGS["berka"] | settings)
    return name, report.verdict.status, report.structure[0].description if report.structure else ""


def links(options: Namespace) -> None:
    header("In half of berka", "Verdict", "First finding of structure")
    for cells in in_parallel(_link_fault, 8, options.data):
        row(*cells)


def _with_new_keys(copied: pd.DataFrame) -> pd.DataFrame:
    """Every key of a person's rows gets a value that no real row has."""
    keys = [name for name in copied if name != "district_id" and (name == "id" or name.endswith("_id"))]
    return copied.assign(**{key: copied[key] + (10**8 if copied[key].dtype.kind == "i" else "-new") for key in keys})


def _history_found(seed: int, data: Path, name: str) -> bool:
    own, others = _split(seed, data, name)
    count = round(COPIED_SHARE * len(others))
    real, fresh, copied = (_of_people(data, name, each) for each in (own, others[count:], own[:count]))
    if isinstance(fresh, dict):
        people_tables = fresh.keys() - {"district"}
        release = fresh | {table: pd.concat([fresh[table], _with_new_keys(copied[table])]) for table in people_tables}
    else:
        release = pd.concat([fresh, _with_new_keys(copied)])
    report = dre.evaluate(real, release, seed=seed, models="tables", **SETTINGS[name])
    return _status(report, "disclosure") == "fail"


def histories(options: Namespace) -> None:
    header("With 2% of the people copied under new keys", "Runs that fail `disclosure`")
    for name in SETTINGS:
        found = in_parallel(_history_found, 6 * options.scale, options.data, name)
        row(name, f"{sum(found)} of {len(found)}")


def prize(options: Namespace) -> None:
    folder = (options.data / "prize-sequential").resolve()
    tables = folder / "real.csv.gz", folder / "releases/gandagorn.csv.gz"
    header("prize-sequential against gandagorn", "Seconds", "GB", "Over `dre evaluate`", "Score", "Largest stages")
    with scratch() as folder:
        direct = measure(DRE, "evaluate", *tables, "--order", "rows", "--out", "out", folder=folder)
        row("`dre evaluate`", *direct, 1, *score_and_stages(folder))
        theirs = measure(
            options.peers, "-P", PEERS_SCRIPT.resolve(), "mostlyai", folder, *tables, "group_id", folder=folder
        )
        row("mostlyai-qa", *theirs, theirs.seconds / direct.seconds, "", "")


def _write_visits(path: Path, n_people: int, n_visits: int, rng: np.random.Generator) -> None:
    """The file is in the order of the visits, so each person's rows lie far apart."""
    age, level = rng.integers(18, 90, n_people), rng.normal(72, 8, n_people)
    region, keys = rng.choice(["north", "south", "east", "west"], n_people), rng.permutation(n_people)
    writer = None
    for visit in range(n_visits):
        level = level + rng.normal(0, 2, n_people)
        measured = {"pulse": level.round(1), "cost": rng.lognormal(4 + age / 90, 0.5).round(2)}
        table = pa.table(
            {"patient_id": keys, "visit": np.full(n_people, visit), "age": age, "region": region} | measured
        )
        writer = writer or parquet.ParquetWriter(path, table.schema)
        writer.write_table(table, WRITTEN_ROWS)
    if writer:
        writer.close()


def crowd(options: Namespace) -> None:
    header("A side", "Command", "Seconds", "GB", "Score", "Largest stages")
    with scratch() as folder:
        measure(DRE, "demo", folder=folder)  # This builds Prefect's database.
        for n_visits in (1, 10):
            n_people = round(10_000_000 * options.scale / n_visits)
            for seed, name in enumerate(TABLES):
                _write_visits(folder / name, n_people, n_visits, np.random.default_rng(seed))
            for command in (("evaluate", "--out", "out"), ("run",)):
                cost = measure(DRE, *command, *TABLES, *("--order", "visit") * (n_visits > 1), folder=folder)
                size = f"{n_people:,} people with {'one row' if n_visits == 1 else 'ten rows'} each"
                row(size, f"`dre {command[0]}`", *cost, *score_and_stages(folder))
