"""One table, saved by every writer, gives the same encoded rows."""

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests import writers
from tests.helpers import encode

KINDS = {
    "numeric": "age income share latitude price hours rate product place.x span.left span.right readings.0 readings.1",
    "categorical": "scheme region band span contact place place.tree.kind tags readings",
    "boolean": "owner",
    "date": "born until seen sent opens stay month quarter",
    "key": "account_no",
    "text": "remark",
}


def assert_same_rows(table, saved, as_real):
    """Against the table in memory: the same kinds, and on both sides the rows that it gives against itself."""
    expected = encode(table, table).sample.rows
    for name, source in saved.items():
        found = encode(*(source, table)[:: 1 if as_real else -1])
        kinds = {each.name: each.kind for each in found.columns if not each.name.startswith("Unnamed")}
        assert kinds == {column: kind for kind, names in KINDS.items() for column in names.split()}, name
        rows, encoding = found.sample.rows, found.encoding
        for index, column in enumerate(encoding.sources[: rows.ranks.shape[1]]):
            where = f"{name}, {column}"
            np.testing.assert_array_equal(rows.ranks[:, index], expected.ranks[:, index], where)
            np.testing.assert_allclose(rows.standard[:, index], expected.standard[:, index], atol=1e-5, err_msg=where)
        for index, column in enumerate(encoding.sources[rows.n_ordered :]):
            np.testing.assert_array_equal(rows.codes[:, index], expected.codes[:, index], f"{name}, {column}")


@settings(max_examples=1, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32), as_real=st.booleans())
def test_every_python_writer_gives_the_same_rows(tmp_path_factory, seed, as_real):
    table, folder = writers.every_type(np.random.default_rng(seed)), tmp_path_factory.mktemp("saved")
    for name, write in writers.WRITERS.items():
        write(table, folder / name)
    saved = {name: folder / name for name in writers.WRITERS}
    assert_same_rows(table, saved | {name: convert(table) for name, convert in writers.IN_MEMORY.items()}, as_real)


@writers.needs_r
@settings(max_examples=1, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32), as_real=st.booleans())
def test_every_r_writer_gives_the_same_rows(tmp_path_factory, seed, as_real):
    table = writers.every_type(np.random.default_rng(seed))
    saved = writers.write_with_r(table, tmp_path_factory.mktemp("saved"))
    assert_same_rows(table, {path.name: path for path in saved}, as_real)
