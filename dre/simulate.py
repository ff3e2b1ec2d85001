"""A simulated census and a simulated clinic, and releases with planted faults. No real person is behind any row."""

import numpy as np
import pandas as pd

REGIONS = {"north": 0.3, "south": 0.27, "east": 0.22, "west": 0.18, "islands": 0.03}
EDUCATION = np.array(["primary", "secondary", "vocational", "university"])


def census(n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    age = np.minimum(18 + rng.gamma(2.4, 12, n_rows), 95).astype(int)
    schooling = np.clip(rng.normal(2.3 - age / 90, 1), 0, 3.9).astype(int)
    is_working = rng.random(n_rows) < np.where(age < 66, 0.7 + 0.06 * schooling, 0.12)
    hours = np.where(is_working, np.clip(rng.normal(38, 9, n_rows), 4, 80), 0).round()
    income = np.exp(rng.normal(9.3 + 0.22 * schooling + 0.018 * hours, 0.4)).round(-1)
    return pd.DataFrame(
        {
            "age": age,
            "sex": rng.choice(["female", "male"], n_rows),
            "region": rng.choice(list(REGIONS), n_rows, p=list(REGIONS.values())),
            "education": EDUCATION[schooling],
            "hours": hours,
            "income": np.where(rng.random(n_rows) < 0.06, np.nan, income),
            "owns_home": rng.random(n_rows) < np.clip((age - 15) / 70, 0, 0.85),
            "interviewed": np.datetime64("2025-01-01") + rng.integers(0, 365, n_rows).astype("timedelta64[D]"),
        }
    )


def flawed_release(n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """The islands are lost, and hours no longer depend on anything else."""
    table = census(2 * n_rows, rng)
    table = table[table["region"] != "islands"].head(n_rows)
    return table.assign(hours=rng.permutation(table["hours"].to_numpy()))


def mendable_release(n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Every kind of person is there, but too few are old, and some have negative hours."""
    table = census(3 * n_rows, rng)
    table = table[rng.random(len(table)) < np.where(table["age"] < 50, 1, 0.4)].head(n_rows)
    return table.assign(hours=table["hours"].mask(rng.random(len(table)) < 0.03, -1.0))


CLINIC_LINKS = (
    "patients.region_id=regions.region_id",
    "visits.patient_id=patients.patient_id",
    "prescriptions.visit_id=visits.visit_id",
)
CLINIC_ORDER = "visits.date"


def clinic(n_patients: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """A lookup table of regions, patients, their visits, and what was prescribed at each. Some patients never come."""
    regions = pd.DataFrame({"region_id": np.arange(len(REGIONS)) + 1, "name": list(REGIONS)})
    age = np.minimum(18 + rng.gamma(2.4, 12, n_patients), 95).astype(int)
    registered = np.datetime64("2022-01-01") + rng.integers(0, 900, n_patients).astype("timedelta64[D]")
    patients = pd.DataFrame(
        {
            "patient_id": np.arange(n_patients) + 1,
            "region_id": rng.choice(regions["region_id"], n_patients, p=list(REGIONS.values())),
            "age": age,
            "sex": rng.choice(["female", "male"], n_patients),
            "registered": registered,
        }
    )
    patient = np.repeat(np.arange(n_patients), rng.poisson(age / 15))
    steps = pd.DataFrame({"days": rng.geometric(1 / 60, len(patient)), "drift": rng.normal(0, 3, len(patient))})
    days, drift = (each.to_numpy() for _, each in steps.groupby(patient).cumsum().items())
    pressure = rng.normal(105 + 0.45 * age, 11)[patient] + drift
    visits = pd.DataFrame(
        {
            "visit_id": np.arange(len(patient)) + 1,
            "patient_id": patient + 1,
            "date": registered[patient] + days.astype("timedelta64[D]"),
            "blood_type": rng.choice(["O", "A", "B", "AB"], n_patients, p=[0.44, 0.42, 0.1, 0.04])[patient],
            "pressure": pressure.round(1),
        }
    )
    visit = np.repeat(np.arange(len(visits)), rng.poisson(np.where(pressure > 135, 1.2, 0.3)))
    is_for_pressure = rng.random(len(visit)) < np.where(pressure[visit] > 135, 0.8, 0.1)
    prescriptions = pd.DataFrame(
        {
            "visit_id": visit + 1,
            "drug": np.where(is_for_pressure, "ramipril", rng.choice(["ibuprofen", "amoxicillin"], len(visit))),
            "dose": rng.normal(90 - age[patient[visit]] / 2, 8).round(),
        }
    )
    return {"regions": regions, "patients": patients, "visits": visits, "prescriptions": prescriptions}


def flawed_clinic(n_patients: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """The rows are right, but blood types are dealt among the visits, and some prescriptions have no visit."""
    tables = clinic(n_patients, rng)
    visits, prescriptions = tables["visits"], tables["prescriptions"]
    visits["blood_type"] = rng.permutation(visits["blood_type"].to_numpy())
    prescriptions["visit_id"] += len(visits) * (rng.random(len(prescriptions)) < 0.02)
    return tables
