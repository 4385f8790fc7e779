"""Every way to hold the same numbers gives the same result; anything else, a clear error."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fastkm

from .oracles import DTYPES, assert_exact, assert_same_bits


class Tensor:
    """What fastkm uses of a CPU tensor that requires gradients."""

    def __init__(self, array):
        self.array = array

    def detach(self):
        return self

    def cpu(self):
        return self.array


def unaligned(X):
    view = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    view[:] = X
    return view


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.parametrize("dtype", [*DTYPES, "i1", "i2", "u2", "i4", "u4", "i8", "u8", "g", bool])
@pytest.mark.parametrize("d", [3, 70])
def test_any_container(dtype, d, tmp_path):
    X = np.random.default_rng(0).integers(0, 100, (400, d)) * (np.arange(400)[:, None] % 7 > 0)
    X = (X > 50 if dtype is bool else X).astype(dtype)
    X.flags.writeable = False
    expected = fastkm.fit(X.astype(np.float64), 5)
    for same in (
        X,
        np.asfortranarray(X),
        np.repeat(X, 2, axis=0)[::2],
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1, ::-1].copy()[::-1, ::-1],
        unaligned(X),
        X.astype(X.dtype.newbyteorder(">")),
        mapped(X, tmp_path),
        X.tolist(),
        X.astype(object) if dtype is not bool else X,
        np.ma.masked_array(X),
        pd.DataFrame(X),
        Tensor(X),
    ):
        assert_same_bits(fastkm.fit(same, 5), expected)
        np.testing.assert_array_equal(expected.predict(same), expected.labels)


def test_one_dimension_is_one_column(blobs):
    assert_same_bits(fastkm.fit(blobs[:, 0], 2), fastkm.fit(blobs[:, :1].copy(), 2))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("order", ["C", "F"])
def test_native_types_are_read_in_place(digits, dtype, order):
    X = digits.astype(dtype, order=order)
    tracemalloc.start()
    fastkm.fit(X, 10, init="first", max_iter=2).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    np.testing.assert_array_equal(X, digits)


@pytest.mark.parametrize(
    ("X", "k", "error", "advice"),
    [
        (np.ones((4, 2), complex), 2, TypeError, "separate columns"),
        ([["a", "b"], ["c", "d"]], 1, TypeError, "text"),
        (pd.DataFrame({"x": [1, 2], "name": ["3", "b"]}), 1, TypeError, "row 0, column 1"),
        ([[1, None]], 1, TypeError, "missing"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 3), 1, ValueError, "filled"),
        (np.ones((4, 2, 2)), 2, ValueError, "reshape"),
        ([[1, 2], [3]], 1, ValueError, "same length"),
        (np.ones((0, 2)), 1, ValueError, "empty"),
        (np.ones((2, 0)), 1, ValueError, "empty"),
        (np.ones((1, 2**20 + 1), np.uint8), 1, ValueError, "limit"),
        (np.array([1, 2**53 + 1]), 1, ValueError, "astype"),
        (np.eye(3), 4, ValueError, "only 3 rows"),
        (np.eye(3), 0, ValueError, "at least 1"),
        (np.eye(3), 2.5, TypeError, "whole number"),
    ],
)
def test_bad_input(X, k, error, advice):
    with pytest.raises(error, match=advice):
        fastkm.fit(X, k)


@pytest.mark.parametrize(
    "option",
    [
        {"init": "kmeans"},
        {"init": np.eye(3)},
        {"init": np.eye(2)},
        {"n_init": 0},
        {"max_iter": -1},
        {"tol": -1},
        {"tol": np.nan},
        {"metric": "l1"},
        {"empty": "ignore"},
        {"seed": -1},
        {"n_threads": 0},
        {"memory_limit": -1},
    ],
    ids=str,
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        fastkm.fit(np.eye(3), 2, **option)


def test_fit_in_one_type_and_predict_in_another(blobs):
    result = fastkm.fit(blobs.astype(np.float32), 3)
    assert_exact(fastkm.fit(blobs, 3, init=result.centers, max_iter=0), blobs)
    np.testing.assert_array_equal(result.predict(blobs), result.labels)


def test_a_frame_is_matched_by_name(blobs):
    frame = pd.DataFrame(blobs, columns=["x", "y"])
    result = fastkm.fit(frame, 3)
    np.testing.assert_array_equal(result.predict(frame[["y", "x"]]), result.labels)
    with pytest.raises(ValueError, match="no column 'y'"):
        result.transform(frame.rename(columns={"y": "z"}))
