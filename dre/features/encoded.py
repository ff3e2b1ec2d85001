"""From two raw tables to arrays, with all that a report needs to know of their cells."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dre.columns.cells import Cells, stored_cells
from dre.columns.kinds import is_unnamed
from dre.columns.matching import canonical_order, check_distinct, match_names
from dre.columns.nested import Nesting
from dre.columns.pairing import Column, pair_columns
from dre.columns.raw import RawTable, Table
from dre.columns.steps import Recipe
from dre.errors import InputError
from dre.features.bins import Binned, bin_column
from dre.features.encoder import Encoder, as_kind, fit_codec
from dre.features.profiles import Content, Profile, profile
from dre.features.tallies import Repeats, Watch, watch_keys
from dre.limits import MAX_COPIES, MIN_ROWS
from dre.models.arrays import Floats, Ints
from dre.models.rows import Pooled, Rows
from dre.settings import Settings


@dataclass(frozen=True, repr=False)
class Encoded:
    pooled: Pooled
    encoder: Encoder
    columns: tuple[Column, ...]
    bins: dict[str, Binned]  # of the compared columns
    profiles: dict[str, Profile]  # of the compared columns
    repeats: dict[str, Repeats]  # of the keys and texts
    contents: dict[str, tuple[Content, Content]]  # of the keys and texts, in the real and the synthetic sample
    copies: Ints  # the copy, from 0, that each synthetic row belongs to
    n_rows: tuple[int, int]  # of the whole tables
    places: Ints  # of the pooled rows among all rows, the real ones first
    watches: dict[str, Watch] | None  # what the rows outside the samples must confirm; None if undescribed
    weight_recipes: tuple[Recipe, ...]
    notes: tuple[str, ...]  # on rows that were left out

    @property
    def is_sampled(self) -> bool:
        return len(self.places) < sum(self.n_rows)

    def confirmed(self, tallies: Mapping[str, Ints]) -> "Encoded":
        """With each watched value's count over all rows. A label that seemed invented may be a rare real one."""
        bins, profiles, repeats = dict(self.bins), dict(self.profiles), dict(self.repeats)
        for name, watch in (self.watches or {}).items():
            if watch.in_samples is not None:
                repeats[name] = Repeats.among(watch.in_samples, tallies[name][0])
            else:
                profiles[name] = profiles[name].confirmed(watch.values, tallies[name])
                disproved = set(self.profiles[name].synthetic.own_levels) - set(profiles[name].synthetic.own_levels)
                bins[name] = bins[name].hiding({label for label, _ in disproved})
        return replace(self, bins=bins, profiles=profiles, repeats=repeats)

    def compared(self, name: str, setting: str) -> str:
        """The compared column that a setting names."""
        if (found := match_names([name], list(self.bins)).get(name)) is None:
            raise InputError(f"The setting {setting} names {name!r}, which is not a compared column.")
        return found

    def rows_without(self, names: set[str]) -> Rows:
        numeric, coded = (np.array([owner not in names for owner in owners], bool) for owners in self.encoder.owners)
        return self.pooled.rows.with_columns(numeric, coded)


def encode_tables(real_table: Table, synthetic_table: Table, settings: Settings, describe: bool = True) -> Encoded:
    """Their samples. With `describe` off, bins, profiles and repeats stay empty: a model alone needs none."""
    real, synthetic = real_table.sample, synthetic_table.sample
    for table, other in (real, synthetic), (synthetic, real):
        check_distinct(table, other.names)
        if len(table) < MIN_ROWS:
            raise InputError(f"{table.label} has too few rows to fit a model. At least {MIN_ROWS} are needed.")
    if real.copies is not None:
        raise InputError(
            f"{real.label} is a folder of several tables, not of the parts of one. Give the path of one table."
        )
    synthetic, copies = _split_off_copies(synthetic, settings)
    nesting = Nesting.of(real, whole=match_names([*settings.exclude, *settings.types], real.names).values())
    real, synthetic = nesting.unpacked(real), nesting.unpacked(synthetic)
    weights = np.ones(len(real) + len(synthetic))
    columns, codecs, parts, bins, profiles, repeats = [], [], [], {}, {}, {}
    contents: dict[str, tuple[Content, Content]] = {}
    watches: dict[str, Watch] = {}
    weight_recipes: tuple[Recipe, ...] = ()
    for pair in pair_columns(real, synthetic, settings):
        column, name = pair.column, pair.column.name
        columns.append(column)
        if column.role == "weight":
            weight_recipes = pair.recipes
            given = (pair.real, real), (pair.synthetic, synthetic)
            weights = np.concatenate([_scaled_weights(cells, table, pair.recipes[0]) for cells, table in given])
        if pair.real is None or pair.synthetic is None:
            continue
        if describe and column.role == "left out":
            contents |= {} if is_unnamed(name) else {name: (Content.of(pair.real), Content.of(pair.synthetic))}
            watch = watch_keys(name, pair.real, pair.synthetic, pair.recipes[0], len(real) / real_table.n_rows)
            if watch and watch.in_samples is not None:
                repeats[name] = Repeats.among(watch.in_samples, watch.in_samples[0])
                watches |= {name: watch} if real_table.is_sampled else {}
        if column.role == "compared":
            sides = as_kind(pair.real, column), as_kind(pair.synthetic, column)
            codec = fit_codec(pair, pair.real, sides)
            codecs.append(codec)
            parts.append(codec.encode(sides))
            if describe:
                bins[name] = bin_column(*sides, column.kind, codec.scale, codec.levels)
                profiles[name] = profile(*sides, codec.scale)
                if (claimed := profiles[name].claimed_values()) is not None:
                    watches[name] = Watch(claimed, pair.recipes, codec.scale)
    if not codecs:
        raise InputError(
            f"{real.label} has no column left to compare: all are keys, free text, excluded or absent from "
            "the release. Declare a column's kind with --types COLUMN=KIND."
        )
    order = sorted(range(len(codecs)), key=lambda index: canonical_order(codecs[index].column.name))
    codecs, parts = [codecs[index] for index in order], [parts[index] for index in order]
    encoder = Encoder(tuple(codecs), tuple(real.names), nesting)
    pooled = Pooled(encoder.assemble(parts, len(weights)), len(real), weights)
    n_rows = real_table.n_rows, synthetic_table.n_rows
    places = np.concatenate([real.places, n_rows[0] + synthetic.places])
    encoded = Encoded(
        pooled,
        encoder,
        tuple(columns),
        bins,
        profiles,
        repeats,
        contents,
        copies,
        n_rows,
        places,
        watches if describe else None,
        weight_recipes,
        tuple(
            f"Rows of totals or notes in the {role} table were not read as records."
            for role, table in {"real": real, "synthetic": synthetic}.items()
            if table.has_footer
        ),
    )
    for setting in ("by", "target") if describe else ():
        if (name := getattr(settings, setting)) is not None:
            encoded.compared(name, setting)
    return encoded


def _split_off_copies(synthetic: RawTable, settings: Settings) -> tuple[RawTable, Ints]:
    copies = np.zeros(len(synthetic), int) if synthetic.copies is None else synthetic.copies
    if settings.copies is not None:
        name = match_names([settings.copies], synthetic.names).get(settings.copies)
        if name is not None:
            labels = stored_cells(synthetic.cells.column(name)).all_labels().labels
            _, firsts, copies = np.unique(labels, return_index=True, return_inverse=True)
            copies = np.argsort(np.argsort(firsts))[copies]  # in order of appearance
            synthetic = replace(synthetic, cells=synthetic.cells.drop_columns([name]))
        elif settings.copies != "files":
            raise InputError(f"The setting copies names {settings.copies!r}, which is no column of the release.")
    if copies.max() >= MAX_COPIES or np.bincount(copies).min() < MIN_ROWS:
        raise InputError(
            f"{synthetic.label} has more than {MAX_COPIES} copies, or one with fewer than {MIN_ROWS} rows. "
            "Check which files or column number the copies."
        )
    return synthetic, copies


def survey_weights(cells: Cells, table: RawTable, recipe: Recipe) -> Floats:
    if (bad := ~(cells.numbers >= 0)).any():
        raise InputError(
            f"{table.label} has a weight in column {recipe.stored_name} that is missing, negative or no number, "
            f"such as in data row {table.places[np.argmax(bad)] + 1}. Mend or remove such rows."
        )
    return cells.numbers


def _scaled_weights(cells: Cells | None, table: RawTable, recipe: Recipe) -> Floats:
    """A release without the weight column stands for the population as it is."""
    if cells is None:
        return np.ones(len(table))
    weights = survey_weights(cells, table, recipe) / (cells.numbers.max() or 1)
    if weights.sum() ** 2 < MIN_ROWS * max(float(weights @ weights), 1):
        raise InputError(
            f"{table.label} has weights in column {recipe.stored_name} that leave fewer than {MIN_ROWS} "
            "effective rows. Check that it is the weight column."
        )
    return weights / weights.mean()
