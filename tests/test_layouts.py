"""Columns, in arrays and in tables, give what the same values give in rows."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastkm
from fastkm import _engine, metrics
from fastkm._base.inputs import with_names
from fastkm._base.table_view import TableView

from .oracles import assert_same_bits, clustered

N = 4500
MIXES = {
    "every type": ["f8", "f4", "i8", "u8", "i4", "u4", "i2", "u2", "i1", "u1", "?"],
    "float32": ["f4", "i2", "u1"] * 25,
    "bytes": ["u1"] * 70,
    "counts": ["i8"] * 30,
    "signed bytes": ["i1"] * 3,
    "one column": ["i8"],
}


def in_chunks(values, seed):
    return np.split(values, np.sort(np.random.default_rng(seed).integers(0, len(values), 3)))


def arrow(columns):
    return pa.table(
        {n: pa.chunked_array(in_chunks(v, i)) for i, (n, v) in enumerate(columns.items())}
    )


TABLES = {
    "pandas": lambda columns: pd.DataFrame(columns, copy=len(columns) == 30),  # as one block
    "polars": lambda columns: pl.concat(
        [(t := pl.DataFrame(columns))[:777], t[777:]], rechunk=False
    ),
    "arrow": arrow,
}


def columns_of(types):
    X = clustered(np.random.default_rng(0), N, len(types), np.uint8) // 2
    shifted = (X[:, i].astype(int) - 60 * (t[0] in "if") for i, t in enumerate(types))
    return {f"c{i}": v.astype(t) for i, (v, t) in enumerate(zip(shifted, types, strict=True))}


def assert_like_rows(X, rows):
    expected = fastkm.fit(rows, 6)
    for limit in (None, 0, 100_000):  # with a copy; through windows; and with some codes and bounds
        assert_same_bits(fastkm.fit(X, 6, memory_limit=limit), expected)
    first = {"init": "first", "max_iter": 4}
    assert_same_bits(fastkm.fit(X, 9, memory_limit=100_000, **first), fastkm.fit(rows, 9, **first))
    np.testing.assert_array_equal(expected.predict(X), expected.labels)
    np.testing.assert_equal(
        fastkm.assign(X, expected.centers), fastkm.assign(rows, expected.centers)
    )
    np.testing.assert_array_equal(expected.transform(X), expected.transform(rows), strict=True)
    for score in (metrics.inertia, metrics.davies_bouldin):
        assert score(X, expected.labels) == score(rows, expected.labels)
    sampled = {"labels": expected.labels, "sample_size": 50}
    assert metrics.silhouette(X, **sampled) == metrics.silhouette(rows, **sampled)


@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize("library", TABLES)
def test_a_table_is_read_where_it_lies(library, mix):
    columns = columns_of(MIXES[mix])
    table, rows = TABLES[library](columns), np.column_stack(list(columns.values()))
    assert isinstance(with_names(table)[0], TableView) or (library == "pandas" and table.size < 1e5)
    assert_like_rows(table, rows)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "u1", "i1"])
@pytest.mark.parametrize("d", [2, 9, 70])
def test_column_major_arrays(isa, dtype, d):
    rows = (clustered(np.random.default_rng(d), 1301, d, np.uint8) // 2).astype(dtype)
    assert_like_rows(np.asfortranarray(rows), rows)
    strided = np.asfortranarray(np.repeat(rows[::-1], 2, axis=0))[::-2]
    assert_same_bits(fastkm.fit(strided, 4), fastkm.fit(rows, 4))


def test_cosine_weights_and_a_sample_of_a_table():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(90_000, 3)), rng.random(90_000)
    table, options = arrow(dict(zip("abc", rows.T, strict=True))), {"sample_weight": weights}
    expected = fastkm.fit(rows, 4, metric="cosine", **options)
    for limit in (None, 0):
        result = fastkm.fit(table, 4, metric="cosine", memory_limit=limit, **options)
        assert_same_bits(result, expected)


def test_rows_are_copied_once_and_only_within_the_limit():
    X = np.asfortranarray(np.random.default_rng(0).normal(size=(N, 10)))

    def copies(values, **options):
        with _engine.counting() as counts:
            result = fastkm.fit(values, 8, init="first", max_iter=5, **options)
        return counts["copied_rows"] / N, result

    assert copies(np.ascontiguousarray(X))[0] == 0
    assert copies(X, memory_limit=2 * X.nbytes)[0] == 1
    assert copies(X, memory_limit=X.nbytes)[0] > 1  # a window at a time
    assert copies(np.ones((N, 100))[:, :4].cumsum(0).repeat(25, axis=1)[:, :4])[0] == 1  # far apart


@pytest.mark.parametrize("library", TABLES)
def test_one_pass_makes_no_copy_of_a_table(library):
    rng = np.random.default_rng(0)
    table = TABLES[library](
        {f"c{i}": rng.integers(0, 99, 50_000) * (1.0 if i else 1) for i in range(20)}
    )
    model, estimator = fastkm.fit(table, 3), fastkm.KMeans(3).fit(table)
    tracemalloc.start()
    model.predict(table), estimator.predict(table), metrics.inertia(table, model.labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000 * 20 * 8 / 3
    assert list(estimator.feature_names_in_) == list(model.columns)


@pytest.mark.parametrize("library", TABLES)
@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_long_integers_are_exact_or_refused(library, dtype):
    ids = np.arange(N, dtype=dtype)
    ids[[5, 4000]] = 2**62 + 2**10, -(2**63) if dtype == "i8" else 2**64 - 2**11
    columns = {"x": np.zeros(N), "id": ids}
    distances = fastkm.assign(TABLES[library](columns), [[0, 0]])[1]
    np.testing.assert_array_equal(distances, ids.astype(float) ** 2)
    ids[4000] = 2**53 + 1
    with pytest.raises(ValueError, match=r"9007199254740993 at row 4000, column 1 \('id'\)"):
        fastkm.fit(TABLES[library](columns), 2)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_missing_value_in_a_long_table_is_named(library):
    table = library({"a": list(range(N)), "b": [*range(N - 1), None]})
    with pytest.raises(ValueError, match=rf"NaN at row {N - 1}, column 1 \('b'\)"):
        fastkm.fit(table, 2)


def test_the_estimator_and_other_features_take_a_long_table():
    columns = columns_of(["f8", "i8", "f4"])
    table, rows = TABLES["pandas"](columns), np.column_stack(list(columns.values()))
    ours, plain = (fastkm.KMeans(4, random_state=0).fit(X) for X in (table, rows))
    np.testing.assert_array_equal(ours.transform(table), plain.transform(rows))
    assert ours.score(table) == plain.score(rows)
    with pytest.raises(ValueError, match="feature names"):
        ours.predict(table[["c1", "c0", "c2"]])
    assert_same_bits(fastkm.fit(table, 3, scale=True), fastkm.fit(rows, 3, scale=True))
    found = fastkm.sweep(table, [2, 3], seeds=1, sample_size=100)
    assert_same_bits(pickle.loads(pickle.dumps(found)).fits[3], fastkm.fit(rows, 3))


def test_record_batches_and_dictionaries():
    x = np.arange(N) % 7 * 10
    assert_same_bits(fastkm.fit(pa.record_batch({"x": x}), 3), fastkm.fit(x, 3))
    coded = pa.table({"x": pa.array([*x, None]).dictionary_encode()})
    assert_same_bits(fastkm.fit(coded[:N], 3), fastkm.fit(x, 3))
    with pytest.raises(ValueError, match=f"NaN at row {N}"):
        fastkm.fit(coded, 3)
