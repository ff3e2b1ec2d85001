"""Ingestion and encoding."""

from dre import stages
from dre.settings import Settings
from dre.tables.raw import Table
from tasks.guard import stage


@stage("ingest {role}")
def ingest(path: str, role: str, settings: Settings) -> Table:
    return stages.ingest(path, role, settings)


encode = stage()(stages.encode)
encode_holdout = stage()(stages.encode_holdout)
one_copy = stage("take copy {index}")(stages.one_copy)
