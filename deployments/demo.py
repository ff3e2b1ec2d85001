"""`dre demo`: simulated tables in a folder, as a release to publish."""

from pathlib import Path

import numpy as np

from deployments import terminal
from dre import simulate
from dre.settings import Settings
from dre.store.releases import Release

CENSUS_ROWS, PATIENTS = 8_000, 3_000


def census_release(folder: Path, store: str) -> Release:
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    tables = {"real": str(folder / "simulated-real.csv"), "synthetic": str(folder / "simulated-release.csv")}
    simulate.census(CENSUS_ROWS, rng).to_csv(tables["real"], index=False)
    simulate.flawed_release(CENSUS_ROWS, rng).to_csv(tables["synthetic"], index=False)
    simulate.mendable_release(2 * CENSUS_ROWS, rng).to_csv(folder / "simulated-mendable.csv", index=False)
    terminal.say(f"Simulated tables are in {folder}/. Planted faults: a lost region, and hours unrelated to the rest.")
    return Release("simulated-census", "flawed", tables, store, Settings(), simulated=True)


def clinic_release(folder: Path, store: str) -> Release:
    rng, sides = np.random.default_rng(0), {"real": folder / "clinic-real", "synthetic": folder / "clinic-release"}
    for side, make in zip(sides.values(), (simulate.clinic, simulate.flawed_clinic), strict=True):
        side.mkdir(parents=True, exist_ok=True)
        for name, table in make(PATIENTS, rng).items():
            table.to_csv(side / f"{name}.csv", index=False)
    terminal.say(
        f"Simulated tables are in {folder}/. Planted faults: changing blood types, and prescriptions without a visit."
    )
    settings = Settings(links=simulate.CLINIC_LINKS, order=(simulate.CLINIC_ORDER,))
    return Release(
        "simulated-clinic", "flawed", {role: str(each) for role, each in sides.items()}, store, settings, True
    )
