"""One typed settings model for the library, the command's flags and the flow's parameters."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from dre.errors import InputError

FamilyName = Literal["kernel", "kernels", "trees", "tables", "network"]
LossName = Literal["kulsif", "exp", "lr", "sq"]
Combine = Literal["aggregate", "select", "average"]
CheckName = Literal["fidelity", "rules", "structure", "purposes", "disclosure"]  # See dre.checks.registry.
Kind = Literal["numeric", "categorical", "boolean", "date", "key", "text"]

RESOURCE_SETTINGS = ("device", "memory_mb")  # These change results by rounding error only.
ROWS = "rows"  # As the unit, each row is a person. As the order, rows follow each other as they stand in the file.
COPY_SHARE = 0.01
DEFAULT_MODELS: tuple[FamilyName, ...] = ("kernels", "trees", "tables")


def _listed(value: object) -> object:
    return (value,) if isinstance(value, str) else value


def _comma_separated(value: object) -> object:
    """Accept "a,b" as well as ["a", "b"]. The order and any repeats mean nothing."""
    if not isinstance(items := _listed(value), list | tuple | set | frozenset):
        return value
    return tuple(sorted({name.strip() for item in items for name in str(item).split(",")}))


def _paired(value: object) -> object:
    """Accept NAME=VALUE strings, as flags give them, in place of a mapping."""
    if isinstance(value, list | tuple):
        if not all("=" in str(item) for item in value):
            raise ValueError("write each as COLUMN=VALUE")
        return dict(str(item).rsplit("=", 1) for item in value)
    return value


class _KeyColumns(tuple[str, ...]):
    """`dict(settings)`, which Prefect calls, takes whatever has `keys` for a mapping. So they act as that method."""

    def __call__(self) -> list[str]:
        return list(Settings.model_fields)


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Settings(BaseModel):
    """Everything that can change a report. Each field is also a keyword, a flag and a key in dre.toml.

    `help(dre.evaluate)` describes every field. Settings never change once they are made.

    Examples
    --------
    >>> import dre
    >>> settings = dre.Settings(min_score=0.95, exclude="notes", require="fidelity")
    >>> settings.exclude, settings.require, settings.folds
    (('notes',), ('fidelity',), 5)
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = Field(0, ge=0, lt=2**31, description="Seed of every random choice.")

    models: tuple[FamilyName, ...] = Field(
        DEFAULT_MODELS,
        min_length=1,
        description="Model families: kernels, trees, tables, network, or kernel for the paper's single bandwidth.",
    )
    loss: LossName = Field("sq", description="Loss of the kernel models: kulsif, exp, lr or sq.")
    combine: Combine = Field("aggregate", description="How models combine: aggregate, select or average.")
    nonnegative: bool = Field(True, description="Keep the aggregation weights at or above zero.")
    folds: int = Field(5, ge=2, le=20, description="Folds that give every row a held-out score.")
    centres: int | None = Field(
        None, ge=1, le=10_000, description="Kernel centres; by default chosen from the family and table."
    )
    max_iterations: int = Field(500, ge=1, description="Most solver steps for one lr or exp model.")
    training_rows: int = Field(
        200_000,
        ge=20,
        description="Most rows a side that are held in memory and train; the rest are scored in partitions.",
    )
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where kernels, networks, the search and the test run: auto, cpu or cuda."
    )
    memory_mb: int = Field(1024, ge=1, description="Budget for blocks of kernel features, in MB.")

    types: Annotated[dict[str, Kind], BeforeValidator(_paired)] = Field(
        default_factory=dict,
        description="COLUMN=KIND, where KIND is numeric, categorical, boolean, date, key or text.",
    )
    exclude: Names = Field((), description="Columns to leave out.")
    include: Names = Field((), description="Judge these columns only; by default all.")
    missing: Names = Field((), description="Further codes that mean missing, as CODE or COLUMN=CODE.")
    date_format: Names = Field((), description="A strptime format, as FORMAT or COLUMN=FORMAT.")
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark, where a file leaves it open.")
    sheet: str | None = Field(None, description="The sheet to read, where a workbook has several tables.")
    weight: str | None = Field(None, description="Column of survey weights.")
    copies: str | None = Field(
        None,
        description="Column that numbers the copies of a release, or 'files' for the files of its folder.",
    )

    unit: str | None = Field(
        None, description="Rows that share this column's value are one person or household; 'rows' if none do."
    )
    order: Names = Field((), description="A unit's rows are a sequence by this column, or by 'rows' as they stand.")
    links: Names = Field((), description="CHILD.COLUMN=PARENT.COLUMN. With links, each side is a folder of tables.")
    lookups: Names = Field((), description="A linked table that holds no people, and may be the same on both sides.")

    rules: Names = Field((), description='A rule that must hold in every row, such as "end >= start".')
    analyses: Names = Field((), description='A regression that must come out the same, such as "income ~ age + race".')
    by: str | None = Field(None, description="Column whose subgroups each get a score.")
    target: str | None = Field(None, description="Column to regress on and predict from the others.")

    keys: Annotated[Names, AfterValidator(_KeyColumns)] = Field(
        (), validate_default=True, description="A column that an intruder knows. With sensitive alone, all the others."
    )
    sensitive: Names = Field((), description="A column that an intruder wants to learn from the keys.")

    permutations: int = Field(999, ge=19, le=99_999, description="Permutations of the two-sample test.")
    test_rows: int = Field(10_000, ge=20, description="Most rows a side in the test's kernel part.")
    copy_rows: int = Field(10_000, ge=100, description="Most rows a side whose real neighbours are sought.")

    require: Annotated[tuple[CheckName, ...], BeforeValidator(_comma_separated)] = Field(
        (), description="The checks that decide the verdict; by default all. The others are still reported."
    )
    min_score: float = Field(0.99, gt=0, lt=1, description="The score that a release must reach.")
    min_rows: int = Field(
        2_000, ge=0, description="Units, by default rows, that each table needs before a release can pass."
    )
    max_copy_share: float = Field(COPY_SHARE, ge=0, le=1, description="Copying is flagged when surely above this.")
    max_verbatim_share: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Share of rows that may copy real rows or identifiers verbatim: none, or a raised max_copy_share.",
    )
    max_membership_rate: float = Field(
        0.05, ge=0, le=1, description="Share of real people that an attack may recognise, at 1% false positives."
    )
    max_inference_gain: float = Field(
        0.05, ge=0, le=1, description="How much more often a sensitive value may be inferred for real people."
    )
    max_breach_share: float = Field(
        0.001, ge=0, le=1, description="A learned rule fails the release when surely broken in more of its rows."
    )
    max_effect_gap: float = Field(
        0.1, gt=0, description="A coefficient may be off by this effect, in deviations of the outcome."
    )
    max_lost_share: float = Field(
        0.01, gt=0, le=1, description="A lost level with this share of real rows is a severe finding."
    )

    def __getitem__(self, name: str) -> Any:
        """With `_KeyColumns`, this lets `dict(settings)` give every field."""
        return vars(self)[name]

    @property
    def allowed_verbatim_share(self) -> float:
        """Whoever allows more copies than the default does has allowed verbatim ones too, unless they say otherwise."""
        if self.max_verbatim_share is not None:
            return self.max_verbatim_share
        return self.max_copy_share if self.max_copy_share > COPY_SHARE else 0.0

    @field_validator("models", mode="before")
    @classmethod
    def _expand_families(cls, value: Any) -> Any:
        items = _listed(value)
        if not isinstance(items, list | tuple):
            return value
        names = [name.strip() for item in items for name in str(item).split(",")]
        families = (family for name in names for family in (DEFAULT_MODELS if name == "default" else [name]))
        return tuple(dict.fromkeys(families))

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Build settings, or raise an InputError that names each bad one."""
        try:
            return cls(**values)
        except ValidationError as error:
            faults = [
                f"{fault['loc'][0]}: " + ("no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
                for fault in error.errors()
            ]
        raise InputError(f"Bad setting {'; '.join(faults)}.")
