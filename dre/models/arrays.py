"""Array types, row blocks and the array API namespace."""

from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

import numpy as np
from array_api_compat import array_namespace, to_device
from numpy.typing import NDArray
from pandas import factorize, unique
from pandas.util import hash_array

Array = Any  # This is an array of any library that follows the array API.
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

CACHE_BYTES = 4 * 2**20  # Larger blocks fall out of the processor's cache and run slower.


def namespace(array: Array) -> ModuleType:
    """NumPy speaks the array API itself, and is faster without the wrapper."""
    return np if isinstance(array, np.ndarray) else array_namespace(array)


def like(values: Array, model: Array) -> Array:
    """The values in the library, device and type of `model`."""
    return namespace(model).asarray(values, dtype=model.dtype, device=model.device)


def to_numpy(array: Array) -> NDArray[Any]:
    return np.asarray(to_device(array, "cpu"))


def block_bytes(model: Array, budget: int) -> int:
    """How large a block of work on this array's device may be. A step needs a few of them at once."""
    fast = max(CACHE_BYTES, 2 * model.nbytes)  # A block's product must cost more than adding its result to `model`.
    return min(budget // 3, fast) if str(model.device) == "cpu" else budget // 3


def block_slices(n_rows: int, row_bytes: int, budget: int = CACHE_BYTES) -> Iterator[slice]:
    """Cut rows into consecutive blocks that each fit the budget."""
    step = max(1, budget // max(row_bytes, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def rows_at(array: Array, index: slice | Ints | Flags) -> Array:
    """This is `array[index]`, which NumPy computes several times as slowly for short rows."""
    if isinstance(index, slice):
        return array[index]
    return array.compress(index, axis=0) if index.dtype == bool else array.take(index, axis=0)


def at_most(indices: Ints, limit: int, rng: np.random.Generator) -> Ints:
    """A uniform sample of the indices in their order, or all of them if they are few enough."""
    return indices if len(indices) <= limit else np.sort(rng.choice(indices, limit, replace=False))


def count_units(groups: Ints, units: Ints, size: int) -> Ints:
    """How many different units have a row in each of `size` groups, given each row's group and unit."""
    if (units[1:] > units[:-1]).all():  # No unit has a second row.
        return np.bincount(groups, minlength=size)
    return np.bincount(unique(factorize(units)[0] * size + groups) % size, minlength=size)


def first_of_each(values: Ints) -> Flags:
    """Which entries are the first with their value."""
    numbered = factorize(values)[0]
    return np.diff(np.maximum.accumulate(numbered), prepend=-1) > 0


def one_a_unit(units: Ints, rng: np.random.Generator) -> Ints:
    """The positions of one random row of each unit, in order. If no unit has a second row, nothing is drawn."""
    if first_of_each(units).all():
        return np.arange(len(units))
    order = rng.permutation(len(units))
    return np.sort(order[first_of_each(units[order])])


def hash_together(hashes: Iterable[Ints], n_rows: int) -> Ints:
    """One hash for each row's cells in several columns."""
    together = np.zeros(n_rows, np.uint64)
    for column in hashes:
        together = hash_array(together) + column.astype(np.uint64, copy=False)
    return together


def evenly_spaced(values: Array, limit: int) -> Array:
    """At most so many of the values, at equal steps from the first."""
    return values[:: 1 + len(values) // limit]


def generator(seed: int, purpose: str) -> np.random.Generator:
    """A stream of its own for each purpose, so that results do not depend on the order of tasks."""
    return np.random.default_rng([seed, *purpose.encode()])


def squared_distances(points: Array, centres: Array) -> Array:
    """|x - c|^2 for points (n, d) and centres (m, d), shape (n, m); rounding can leave it just under 0."""
    xp = namespace(points)
    distances = points @ (-2 * centres).T
    distances += xp.sum(points * points, axis=1)[:, None]
    distances += xp.sum(centres * centres, axis=1)
    return distances
