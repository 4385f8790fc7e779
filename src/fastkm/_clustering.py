"""The result of a fit, and nearest centres for new rows."""

from __future__ import annotations

import os
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._base.elements import as_numbers
from ._base.frames import by_name, column_names
from ._base.grouping import members_of
from ._base.inputs import as_count, as_matrix, as_rows, is_cosine, naming_columns
from ._base.sparse import is_sparse
from ._base.table_view import Values
from ._base.types import Floats, Indices, Labels, Matrix, Metric, Points, Sizes
from ._engine import Centers, as_centers, as_sparse_centers, thread_count
from ._scaling import Scaling
from ._shards.backends import backend_for
from ._shards.limited import Market, check_dense
from ._shards.local import prepare


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """Centres, and the labels of the rows that they were fitted to.

    Attributes
    ----------
    centers : float64 array of shape (k, d), read-only
    labels : int32 array of shape (n,)
        Each row's nearest centre, unless `sizes` were limited; a tie goes to the lowest index.
        A stream's result has none.
    inertia : float
        The weighted sum of squared distances to those centres; for cosine, of 1 - cosine.
    sizes : int64 array of shape (k,)
        The rows in each cluster.
    n_iter : int
        Lloyd steps, the last one included.
    converged : bool
        False if `max_iter` or a callback ended the fit early.
    metric : "euclidean" or "cosine"
    columns : tuple of str, or None
        The names of a table's or a file's columns. Later tables are then matched by name.
    scaling : Scaling, or None
        If the rows were standardized, `centers` and `inertia` are in standard units, and `predict`
        and `transform` standardize what they are given.
    """

    centers: Floats
    labels: Labels
    inertia: float
    sizes: Indices
    n_iter: int
    converged: bool
    metric: Metric = "euclidean"
    columns: tuple[str, ...] | None = None
    scaling: Scaling | None = None

    def __post_init__(self) -> None:
        # `predict` keeps a prepared form of the centres, which must not go stale.
        centers = np.asarray(self.centers, np.float64, order="C")
        if centers.flags.writeable or centers.base is not None:
            centers = centers.copy()
        centers.flags.writeable = False
        object.__setattr__(self, "centers", centers)

    def __repr__(self) -> str:
        k, d = self.centers.shape
        return (
            f"Clustering(k={k}, n={self.sizes.sum()}, d={d}, inertia={self.inertia:.6g}, "
            f"n_iter={self.n_iter}, converged={self.converged})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Clustering, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def original_centers(self) -> Floats:
        """The centres in the units of the rows before any scaling."""
        return self.scaling.undo(self.centers) if self.scaling else self.centers

    @property
    def breaks(self) -> Floats:
        """For one column, the k - 1 boundaries between classes, ascending and in X's units.

        >>> from fastkm import fit
        >>> fit([1, 3, 10, 12, 40], 3).breaks
        array([ 6.5, 25.5])
        """
        if (d := self.centers.shape[1]) > 1:
            raise AttributeError(f"breaks are for one column, and this fit has {d}")
        centers = np.sort(self.original_centers[:, 0])
        return (centers[:-1] + centers[1:]) / 2

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one .npz file at exactly this path, atomically. `fastkm.load` reads it."""
        from ._storage import write_fields

        write_fields(path, {field.name: getattr(self, field.name) for field in fields(self)})

    @cached_property
    def _prepared(self) -> Centers:
        return Centers(self.centers, self.metric == "cosine")

    def _check_width(self, X: Any) -> None:
        d = self.centers.shape[1]
        if _columns_of(X) != d:
            hint = "; pass one row as [row]" if tuple(X.shape) in ((d,), (d, 1)) else ""
            raise ValueError(f"X has {_columns_of(X)} columns, but the centres have {d}{hint}")

    def _matched(self, X: ArrayLike) -> Matrix:
        """X's columns in the order of the centres', in X's own units."""
        self._check_width(matrix := as_matrix(by_name(X, self.columns)))
        return matrix

    def _checked(self, X: ArrayLike) -> Values:
        if self.scaling:
            return self.scaling.apply(as_numbers(self._matched(X)))
        self._check_width(values := as_rows(by_name(X, self.columns)))
        return values

    def predict(
        self, X: ArrayLike, *, n_threads: int | None = None, device: str | None = None
    ) -> Labels:
        """The nearest centre of each row of X. For a Dask or CUDA array, an array of that kind."""
        cosine = self.metric == "cosine"
        if backend := backend_for(X, device):
            self._check_width(rows := _with_shape(by_name(X, self.columns)))
            labels: Labels = backend.assign(rows, self.centers, cosine, n_threads, self.scaling)[0]
            return labels
        with naming_columns(self.columns):
            return self._prepared.labels(self._checked(X), thread_count(n_threads))

    def transform(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[Any]:
        """The distance from each row to each centre, of shape (m, k); for cosine, 1 - cosine.

        Float64 rows give float64, within a relative 1e-9. Narrower rows give float32, within 1e-4,
        unless their squares overflow it.
        """
        matrix = self._checked(X)
        with naming_columns(self.columns):
            return self._prepared.transform(matrix, thread_count(n_threads))

    def exemplars(self, X: ArrayLike, count: int, *, n_threads: int | None = None) -> Indices:
        """Row numbers of shape (k, count): each cluster's own rows of X, nearest first.

        Of equally near rows the earlier comes first. A cluster with too few is padded with -1.

        >>> from fastkm import fit
        >>> fit([0, 1, 5, 90], 2, init=[0, 90]).exemplars([0, 1, 5, 90], 2)
        array([[ 1,  0],
               [ 3, -1]])
        """
        k, count = len(self.centers), as_count(count, "count")
        labels, distances = nearest(self, X, n_threads)
        found = np.full((k, count), -1, np.int64)
        for label, rows in enumerate(members_of(labels, k)):
            if len(rows) > count:
                own = distances[rows]
                rows = rows[own <= np.partition(own, count - 1)[count - 1]]
            found[label, : len(rows)] = rows[np.argsort(distances[rows], kind="stable")[:count]]
        return found


_FIELDS = [field.name for field in fields(Clustering)]


def fresh_clustering(*values: Any) -> Clustering:
    """From arrays that no one else has, without a copy. `fit_many` makes thousands."""
    result = object.__new__(Clustering)
    vars(result).update(zip(_FIELDS, (*values, None, None), strict=True))
    result.centers.setflags(write=False)
    return result


def nearest(
    result: Clustering, X: ArrayLike, n_threads: int | None = None
) -> tuple[Labels, Floats]:
    """Each row's label, and its distance to that centre as `transform` gives it."""
    matrix, cosine = result._checked(X), result.metric == "cosine"
    with naming_columns(result.columns):
        labels, squared = result._prepared.nearest(matrix, thread_count(n_threads), warns=False)
    return labels, squared / 2 if cosine else np.sqrt(squared, out=squared)


def own_distances(result: Clustering, X: ArrayLike) -> Floats:
    """The same for the fitted rows and their own labels, which size limits may have changed."""
    rows = prepare(result._checked(X), result.metric, memory_limit=0, keeps_codes=False)
    squared = rows.measure(result.centers, result.labels)[0]
    return squared / 2 if rows.cosine else np.sqrt(squared, out=squared)


def as_fitted(X: ArrayLike, result: Any) -> tuple[Matrix, Clustering]:
    """The rows that a result or an estimator was fitted to, in their own units, and the result."""
    clustering = _as_clustering(result)
    matrix = as_numbers(clustering._matched(X))
    _check_count(matrix, clustering)
    return matrix, clustering


def as_fitted_rows(X: ArrayLike, result: Any) -> tuple[Values, Clustering]:
    """The same, but sparse rows are welcome."""
    if not is_sparse(X):
        return as_fitted(X, result)
    clustering = _as_clustering(result)
    _check_count(view := clustering._checked(X), clustering)
    return view, clustering


def _check_count(X: Values, clustering: Clustering) -> None:
    if not len(clustering.labels):
        raise ValueError(
            "a stream's result holds no labels; pass dataclasses.replace(result, "
            "labels=result.predict(X))"
        )
    if len(X) != len(clustering.labels):
        raise ValueError(f"X has {len(X):,} rows, but {len(clustering.labels):,} were fitted")


def _as_clustering(result: Any) -> Clustering:
    if isinstance(result, Clustering):
        return result
    if not hasattr(result, "labels_"):
        raise TypeError(f"result must come from fit, or be a fitted KMeans, not {result!r:.60}")
    centers, labels = result.cluster_centers_, result.labels_
    names, sizes = getattr(result, "feature_names_in_", ()), np.bincount(labels, None, len(centers))
    steps = result.n_iter_, result.n_iter_ < result.max_iter
    metric: Metric = getattr(result, "metric", "euclidean")
    return Clustering(centers, labels, result.inertia_, sizes, *steps, metric, tuple(names) or None)


def _with_shape(X: ArrayLike) -> Any:
    return X if hasattr(X, "shape") else as_matrix(X)


def _columns_of(X: Any) -> int:
    return int(X.shape[1]) if len(X.shape) > 1 else 1


def load(path: str | os.PathLike[str]) -> Clustering:
    """Reads what `Clustering.save` wrote. It runs no code from the file."""
    from ._storage import read_fields

    return Clustering(**read_fields(path))


def assign(
    X: ArrayLike,
    centers: ArrayLike,
    *,
    top: int | None = None,
    sizes: Sizes = None,
    metric: Metric = "euclidean",
    n_threads: int | None = None,
    device: str | None = None,
) -> tuple[Labels, Floats]:
    """Each row's nearest centre, and its squared distance to it (for cosine, 1 - cosine).

    If both are tables, X's columns are found by the names of the centres'. With `top`, both results
    have shape (n, top): the nearest centres in order, and of equally near ones the first. With
    `sizes`, as in `fit`, the labels are the cheapest that keep those limits.

    Examples
    --------
    >>> assign([[0, 0], [9, 9]], [[10, 9], [0, 2]])
    (array([1, 0], dtype=int32), array([4., 1.]))
    >>> assign([3], [0, 4, 2, 9], top=3)
    (array([[1, 2, 0]], dtype=int32), array([[1., 1., 9.]]))
    """
    X, cosine, backend = (
        by_name(X, column_names(centers)),
        is_cosine(metric),
        backend_for(X, device),
    )
    rows = _with_shape(X) if backend else as_rows(X)
    given = centers, _columns_of(rows), "centers", cosine
    points: Points = (
        as_sparse_centers(*given, thread_count(n_threads))
        if is_sparse(rows)
        else as_centers(*given)
    )
    if top is not None and (top := as_count(top, "top")) > len(points):
        raise ValueError(f"top is {top}, but there are only {len(points)} centres")
    if sizes is not None:
        if top is not None:
            raise ValueError("sizes gives each row one centre; leave out top")
        check_dense(not backend)
        with naming_columns(X):
            market = Market(prepare(rows, metric, None, n_threads, 0, False), len(points), sizes)
        run = market.start(points, moves=False)
        labels, distances = run.labels(), run.distances()
    elif backend:
        labels, distances = backend.assign(rows, points, cosine, n_threads, None, top)
    else:
        with naming_columns(X):
            fixed = Centers(points, cosine)
            labels, distances = fixed.nearest(rows, thread_count(n_threads), top=top)
    return labels, distances / 2 if cosine else distances
