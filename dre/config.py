"""dre.toml: where the store is, which data sets are watched, and with which settings."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dre.errors import InputError
from dre.names import checked_name
from dre.settings import Settings

DEFAULT_FILE = "dre.toml"


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ServerConfig(_Section):
    port: int = Field(4200, ge=1, le=65535)
    reports_port: int | None = Field(None, ge=1, le=65535)  # By default this is the port after `port`.
    reports_url: str | None = None  # A proxy publishes the report pages at this address.
    parallel_runs: int = Field(1, ge=1)
    settle_seconds: float = Field(3, ge=0)
    webhook: str | None = Field(None, pattern="^https?://")


class DatasetConfig(_Section):
    real: str
    inbox: str
    holdout: str | None = None
    metadata: str | None = None
    schedule: str | None = None
    settings: dict[str, Any] = {}


class Config(_Section):
    store: str = "dre-store"
    cluster: str | None = None
    trusted_network: bool = False  # This allows a cluster on another host without TLS.
    server: ServerConfig = ServerConfig()
    settings: dict[str, Any] = {}
    datasets: dict[str, DatasetConfig] = {}
    path: Path = Path(DEFAULT_FILE)

    @property
    def state_folder(self) -> Path:
        """Owner-only: the password, and the address of a running `dre serve`."""
        return self.path.parent / ".dre"

    def resolve(self, location: str) -> str:
        """Paths are relative to the file, wherever a command runs."""
        return location if "://" in location else str(self.path.parent / Path(location).expanduser())

    def dataset(self, name: str) -> DatasetConfig:
        if name not in self.datasets:
            known = ", ".join(self.datasets) or "none"
            raise InputError(f"{self.path} has no data set {name!r} (it has: {known}). Add a [datasets.NAME] table.")
        return self.datasets[name]

    def settings_for(
        self, dataset: str | None, flags: dict[str, Any] | None = None, metadata: str | None = None
    ) -> Settings:
        """Flags win over the data set's settings, which win over the file's."""
        own = self.datasets.get(dataset or "")
        settings = Settings.checked(self.settings | (own.settings if own else {}) | (flags or {}))
        metadata = metadata or (own and own.metadata and self.resolve(own.metadata)) or None
        if metadata is None:
            return settings
        from dre.columns.declarations import with_sdv_metadata

        return with_sdv_metadata(settings, metadata)


def load_config(path: str | Path | None) -> Config:
    """The named file; without one, dre.toml in the working folder if it is there, else the defaults."""
    file = Path(path or DEFAULT_FILE).absolute()
    if path is None and not file.exists():
        return Config(path=file)
    try:
        config = Config(**tomllib.loads(file.read_text("utf-8-sig")) | {"path": file})
    except FileNotFoundError:
        raise InputError(f"The configuration {path} does not exist. `dre init` writes one.") from None
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"The configuration {file} is not valid. {faults}.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"The configuration {file} cannot be read: {error}.") from None
    for name in config.datasets:
        checked_name(name, "dataset")
    return config
