"""Ingestion and encoding."""

from dre import stages
from dre.columns.raw import Table
from dre.errors import InputError, ReleaseError
from dre.io.sources import CHANGED
from dre.settings import Settings
from tasks.guard import stage


@stage("ingest {role}")
def ingest(path: str, role: str, settings: Settings, digest: str) -> Table:
    """A report or a refusal is kept under the digest that the run began with, so no other content may be read."""
    table = stages.ingest(path, role, settings)
    if table.sample.digest != digest:
        raise InputError(f"{table.sample.label} {CHANGED}")
    return table


@stage()
def encode(real: Table, synthetic: Table, settings: Settings) -> stages.Comparison:
    """Encoding depends on nothing but the tables and the settings, so what it refuses it would refuse again."""
    try:
        return stages.encode(real, synthetic, settings)
    except InputError as error:
        raise ReleaseError(str(error)) from None


encode_holdout = stage()(stages.encode_holdout)
one_copy = stage("take copy {index}")(stages.one_copy)
