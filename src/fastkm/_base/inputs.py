"""Turns what users pass into what the engine reads, or says what is wrong with it."""

from __future__ import annotations

import operator
import os
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Set
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import frames, sparse
from .elements import IN_PLACE, as_numbers, to_elements
from .sparse import SparseView, is_sparse
from .table_view import TableView, Values, view_of
from .types import MAX_COLUMNS, MAX_VALUE, Floats, Matrix, Range, Seed

MAX_WEIGHT = 1e100
MIN_MAGNITUDE = 1 / MAX_VALUE
EXACT_INTEGERS = 2**53  # float64 holds every integer up to here
_GLANCE_VALUES = 1 << 17  # are read sooner than pandas lists its types
_MAY_BE_LONG = re.compile(r"int(64|128)|object", re.IGNORECASE)


def as_matrix(values: ArrayLike, name: str = "X") -> Matrix:
    """Two dimensions of a type that the engine reads, copied only if the type must change."""
    if isinstance(values, TableView):
        return as_matrix(values.source, name)[values.first : values.first + len(values)]
    source = values if type(values) is np.ndarray and values.ndim == 2 else rows_of(values, name)
    array = (
        source
        if type(source) is np.ndarray and source.dtype in IN_PLACE
        else _as_array(source, name)
    )
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise ValueError(
            f"{name} must be rows by columns, but has {array.ndim} dimensions; "
            f"flatten each item with {name}.reshape(len({name}), -1)"
        )
    _check_shape(array.shape, name, MAX_COLUMNS if name == "X" else sparse.MAX_COLUMNS)
    if array is source and array.dtype in IN_PLACE:
        return array
    with naming_columns(values):
        matrix = array if array.dtype in IN_PLACE else _convert(array, name)
        refuse_rounding(source, matrix, name)
    return matrix


def _check_shape(shape: tuple[int, ...], name: str, most_columns: int) -> None:
    if 0 in shape:
        raise ValueError(f"{name} is empty (shape {shape}); it needs a row and a column")
    if shape[1] > most_columns:
        raise ValueError(
            f"{name} has {shape[1]:,} columns and the limit is {most_columns:,}; is it transposed?"
        )


def as_sparse(values: Any, name: str = "X") -> SparseView:
    """CSR of floats is read in place. Other formats and types are converted."""
    if isinstance(values, SparseView):
        return values
    if values.ndim != 2:
        raise ValueError(f"{name} is sparse, and must be rows by columns; one row is {name}[[i]]")
    _check_shape(values.shape, name, sparse.MAX_COLUMNS)
    if values.shape[0] > sparse.MAX_ROWS:
        raise ValueError(f"{name} has over {sparse.MAX_ROWS:,} rows, the limit for sparse ones")
    view = SparseView.of(values.tocsr())
    stored = min(len(view.data), len(view.indices))
    if len(view.indptr) != len(view) + 1 or not 0 == view.indptr[0] <= view.indptr[-1] <= stored:
        raise view.damage(name)
    if view.dtype in (np.float32, np.float64):
        return view
    if view.dtype.kind == "c":
        raise _complex_error(name)
    if view.dtype.kind == "b" and (np.diff(view.indptr) >= 0).all():  # True twice is still True
        view = view.summed()
    floats = view.data.astype(np.float32 if view.dtype.itemsize <= 2 else np.float64)
    if view.dtype.itemsize >= 8 and (view.dtype.kind == "f" or not _is_moderate(floats)):
        with np.errstate(invalid="ignore"):
            lost = (floats.astype(view.dtype) != view.data) & ~np.isnan(floats)
        if lost.any():
            place = int(lost.argmax())
            raise _rounding_error(name, view.data[place], *view.cell_at(place))
    return view.with_data(floats)


def plain_numbers(table: Any) -> NDArray[Any] | None:
    """A small DataFrame's values, if no check needs its types, which pandas is slow to list."""
    if not frames.is_pandas(table) or table.ndim != 2 or not 0 < table.size <= _GLANCE_VALUES:
        return None
    array: NDArray[Any] = table.to_numpy()
    is_plain = array.dtype.kind in "fiu" and array.dtype.itemsize <= 8
    return array if is_plain and _is_moderate(array) else None


def _is_moderate(array: NDArray[Any]) -> bool:
    return max(float(array.max(initial=0)), -float(array.min(initial=0))) < EXACT_INTEGERS


def with_names(values: ArrayLike) -> tuple[ArrayLike, tuple[str, ...] | None]:
    """X or its numbers, and the names of its columns."""
    if (array := plain_numbers(values)) is not None:
        return array, tuple(frames.titles_of(values))
    if view := view_of(values):
        return view, tuple(frames.titles_of(values))
    return values, frames.column_names(values)


def as_rows(values: ArrayLike) -> Values:
    """X, for the engine alone: a matrix, sparse rows, or a long table as it lies."""
    if type(values) is np.ndarray:
        return as_matrix(values)
    if is_sparse(values):
        return as_sparse(values)
    if (array := plain_numbers(values)) is not None:
        return as_matrix(array)
    return values if isinstance(values, TableView) else view_of(values) or as_matrix(values)


def _advice(values: Any, name: str) -> str | None:
    """What to pass in place of something that is no array."""
    if is_sparse(values):
        return f"sparse, and this call needs dense data; pass {name}.toarray()"
    if hasattr(type(values), "nnz"):
        return f"sparse, but not SciPy's; pass {name}.to_scipy_sparse()"
    if isinstance(values, str) and name == "sample_weight":
        return f"a name; pass the column itself, as table[{values!r}], and leave it out of X"
    if isinstance(values, str | bytes | os.PathLike):
        return "a path or a text; pass the numbers, as from fastkm.io.read_dataset(path).X"
    if isinstance(values, Mapping):
        return f"a mapping; pass pandas.DataFrame({name}), or list({name}.values())"
    if isinstance(values, Iterator | Set):
        return f"a {type(values).__name__}; pass list({name})"
    if hasattr(type(values), "collect"):
        return f"a lazy table; pass {name}.collect()"
    return None


def rows_of(values: Any, name: str = "X") -> Any:
    """A column of vectors as an array, and anything else that may hold rows as it is."""
    if advice := _advice(values, name):
        raise TypeError(f"{name} is {advice}")
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; drop those rows, or use {name}.filled(value)")
    return frames.unpack_vectors(values, name)


def _as_array(values: Any, name: str) -> NDArray[Any]:
    try:
        array = to_elements(values)
    except ValueError as error:
        raise ValueError(f"the rows of {name} must all have the same length") from error
    if not array.ndim:
        raise TypeError(f"{name} is one {type(values).__name__}; pass an array, a list or a table")
    return array


def _convert(array: NDArray[Any], name: str) -> Matrix:
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind == "b":
        return array.view(np.uint8)
    if kind == "c":
        raise _complex_error(name)
    if kind == "O":
        return _convert_objects(array, name)
    if kind not in "iuf":
        what = "text" if kind in "SUT" else array.dtype
        raise TypeError(f"{name} holds {what}, not numbers; convert it, or leave those columns out")
    if kind == "f" and size <= 8:
        return array.astype(array.dtype.newbyteorder("="))
    converted = array.astype(np.float32 if size <= 2 else np.float64, order="C")
    if kind == "f" and (lost := (converted != array) & ~np.isnan(converted)).any():
        row, column = np.argwhere(lost)[0]
        raise _rounding_error(name, array[row, column], row, column)
    return converted


def _complex_error(name: str) -> TypeError:
    return TypeError(f"{name} is complex; put real and imaginary parts in separate columns")


def _rounding_error(name: str, value: Any, row: int, column: int) -> ValueError:
    return ValueError(
        f"{name} has {value} at row {row}, column {column}, which float64 cannot hold exactly; "
        f"leave ids out, or accept the rounding with {name}.astype(float)"
    )


def refuse_rounding(source: Any, matrix: Matrix, name: str = "X") -> None:
    """Checks that the long integers of `source` came through to its matrix."""
    if source is matrix or matrix.dtype != np.float64:
        return
    if matrix.size < _GLANCE_VALUES and _is_moderate(matrix):
        return
    is_table = bool(frames.titles_of(source))
    if is_table:
        suspects = frames.columns_of_type(source, _MAY_BE_LONG)
    elif _MAY_BE_LONG.search(str(getattr(source, "dtype", getattr(source, "type", object)))):
        suspects = list(range(matrix.shape[1]))
    else:
        return
    part = matrix if len(suspects) == matrix.shape[1] else matrix[:, suspects]
    if not suspects or not max(part.max(), -part.min()) >= EXACT_INTEGERS:
        return
    cells = None if is_table else np.array(source, object).reshape(matrix.shape)
    for column in suspects:
        rows = np.flatnonzero(np.abs(matrix[:, column]) >= EXACT_INTEGERS)
        given = np.asarray(frames.column_at(source, column)) if cells is None else cells[:, column]
        for row in rows:
            if isinstance(given[row], Integral) and int(given[row]) != float(matrix[row, column]):
                raise _rounding_error(name, given[row], int(row), column)


class naming_columns:
    """Adds the column's name to an error about a cell, given the table or a tuple of its names.

    A class, since a generator would show in the time that `predict` takes for one row.
    """

    def __init__(self, source: Any) -> None:
        self._source = source

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None or not isinstance(error, ValueError | TypeError):
            return
        source, message = self._source, str(error)
        source = source.source if isinstance(source, TableView) else source
        cell = re.search(r"at row \d+, column (\d+)\b(?! \()", message)
        is_names = isinstance(source, tuple) and all(isinstance(name, str) for name in source)
        if cell and (names := source if is_names else frames.column_names(source)):
            error.args = (message.replace(cell[0], f"{cell[0]} ({names[int(cell[1])]!r})"),)


def _convert_objects(array: NDArray[Any], name: str) -> Floats:
    kinds = set(map(type, array.flat))
    bad = {
        kind
        for kind in kinds
        if issubclass(kind, str | bytes | complex) or not hasattr(kind, "__float__")
    }
    if not bad:
        return array.astype(np.float64, order="C")
    (row, column), value = next(item for item in np.ndenumerate(array) if type(item[1]) in bad)
    raise TypeError(
        f"{name} has {value!r} at row {row}, column {column}, which is not a real number; "
        "leave out text columns and rows with missing values"
    )


class DistanceOverflow(ValueError):
    """Every value is sound, but a distance is too large for its float type."""


def bad_value_error(
    matrix: Values, name: str = "X", cosine: bool = False, first_row: int = 0
) -> ValueError:
    """Finds the value that the engine refused, a few rows at a time."""
    cells: Any = matrix.data[:, None] if isinstance(matrix, SparseView) else matrix
    block_rows = 1 + 2**20 // cells.shape[1]
    for start in range(0, len(cells), block_rows):
        block = as_numbers(np.asarray(cells[start : start + block_rows])).astype(np.float64)
        bad = ~(np.isfinite(block) if cosine else np.abs(block) <= MAX_VALUE)
        if bad.any():
            row, column = np.argwhere(bad)[0]
            value, row = block[row, column], start + row
            if isinstance(matrix, SparseView):
                row, column = matrix.cell_at(row)
            where = f"at row {first_row + row}, column {column}"
            if np.isfinite(value):
                return ValueError(
                    f"{name} has {value:g} {where}; squared distances overflow above "
                    f"{MAX_VALUE:g}, so scale the data down"
                )
            what = "NaN" if np.isnan(value) else "infinity"
            return ValueError(f"{name} has {what} {where}; drop or fill such values")
    if isinstance(matrix, TableView):
        as_matrix(matrix.source)  # refuses long integers
    return DistanceOverflow(f"distances in {name} overflow its float type; scale the data down")


def check_directions(blanks: int, rows: int) -> None:
    if blanks == rows:
        raise ValueError("every row of X is all zeros, so none has a cosine")


def warn_of_blanks(count: int, stacklevel: int = 3) -> None:
    if count:
        warnings.warn(
            f"X has {count:,} {'row' if count == 1 else 'rows'} of all zeros; under cosine such a "
            "row pulls no centre, is at distance 1 from all, and takes label 0",
            stacklevel=stacklevel,
        )


def check_ranges(values: Range, weights: Range | None) -> None:
    if weights is not None:
        check_weights_count(weights[0])
    check_underflow(values[0], "X")


def check_weights_count(largest: float) -> None:
    if largest < 1 / MAX_WEIGHT:
        raise ValueError("the weight is zero, or nearly, for every row; some row must count")


def check_inertia(inertia: float) -> None:
    if inertia == np.inf:
        raise ValueError("the inertia overflows float64; scale X or the weights down")


def check_underflow(largest: float, name: str) -> None:
    if 0 < largest < MIN_MAGNITUDE:
        raise ValueError(
            f"the largest value in {name} is {largest:g}, so squared distances underflow; "
            "scale the data up"
        )


def as_weights(values: ArrayLike | None, rows: int, first_row: int = 0) -> Floats | None:
    if values is None:
        return None
    matrix = as_numbers(as_matrix(values, "sample_weight"))
    if matrix.shape != (rows, 1):
        raise ValueError(
            f"sample_weight needs one value for each of {rows} rows, not shape {np.shape(values)}"
        )
    weights: Floats = np.require(matrix[:, 0], np.float64, ["C", "A"])
    if not (weights.min() >= 0 and weights.max() <= MAX_WEIGHT):
        row = np.argmin((weights >= 0) & (weights <= MAX_WEIGHT))
        raise ValueError(
            f"sample_weight has {weights[row]} at row {first_row + row}; "
            f"weights must be finite, not negative, and at most {MAX_WEIGHT:g}"
        )
    return weights


def as_count(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    count = operator.index(value)
    if count < least:
        raise ValueError(f"{name} must be at least {least}, not {count}")
    return count


def as_k(k: Any, rows: int) -> int:
    count = as_count(k, "k")
    if count > rows:
        raise ValueError(f"k is {count}, but X has only {rows} rows; choose a smaller k")
    return count


def check_choice(value: Any, name: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def is_cosine(metric: str) -> bool:
    check_choice(metric, "metric", ("euclidean", "cosine"))
    return metric == "cosine"


def as_generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**32, size=4, dtype=np.uint32))
    if seed is not None and not isinstance(seed, np.random.Generator):
        seed = as_count(seed, "seed", least=0)
    return np.random.default_rng(seed)


def as_seeds(seed: Seed, count: int) -> list[int]:
    """A 64-bit seed for each of some starts."""
    seeds: list[int] = as_generator(seed).bit_generator.random_raw(count).tolist()
    return seeds
