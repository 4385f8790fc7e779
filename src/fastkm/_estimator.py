"""`KMeans`: scikit-learn's estimator interface over `fit`."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._base.elements import BFLOAT16, IN_PLACE, as_numbers, is_bfloat16
from ._base.extras import needs
from ._base.frames import by_name, is_pandas
from ._base.inputs import (
    as_matrix,
    as_rows,
    as_seeds,
    as_weights,
    naming_columns,
    refuse_rounding,
    rows_of,
    warn_of_blanks,
    with_names,
)
from ._base.sparse import is_sparse
from ._base.table_view import TableView, Values
from ._base.types import Floats, Labels, Metric
from ._clustering import Clustering
from ._engine import as_centers, thread_count
from ._fit import fit_prepared
from ._shards.local import LocalRows, prepare
from ._shards.protocol import Run
from ._shards.sparse.rows import SparseRows
from ._side_by_side import Settings
from ._solvers.lloyd import Step, StoppingRule

with needs("sklearn"):
    from sklearn.base import (
        BaseEstimator,
        ClassNamePrefixFeaturesOutMixin,
        ClusterMixin,
        TransformerMixin,
    )
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_array, check_random_state
    from sklearn.utils._param_validation import Interval as Interval
    from sklearn.utils._param_validation import StrOptions
    from sklearn.utils.validation import check_is_fitted, validate_data

_TYPES = [dtype for dtype in IN_PLACE if dtype != BFLOAT16]


def _mean_variance(rows: LocalRows | SparseRows, run: Run) -> float:
    """Of the columns, without weights, as scikit-learn takes it."""
    metric: Metric = "cosine" if rows.cosine else "euclidean"
    if rows.given_weights is not None:
        rows = prepare(rows.matrix, metric, memory_limit=0)
        run = rows.start(run.centers)
    if isinstance(rows, SparseRows):
        labels = np.zeros(rows.n, np.int32)
        return rows.measure(rows.means_of(labels, 1), labels)[1] / rows.matrix.size
    # The scatter within clusters and that between them need no pass but the inertia's.
    means, sizes, _, gain, _ = run.totals.means(run.centers, False, rows.threads)
    between = sizes @ ((means - sizes @ means / sizes.sum()) ** 2).sum(axis=1)
    return float(run.inertia() - gain + between) / rows.matrix.size


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """`sklearn.cluster.KMeans`, with exact labels.

    The parameters, attributes and methods are scikit-learn's, but for these:

    - `init` is "auto" by default, the start of `fastkm.fit`.
    - `algorithm` and `copy_x` have no effect: the engine picks its method, and never writes X.
    - `metric` may be "cosine", as in `fastkm.fit`.

    Examples
    --------
    >>> KMeans(2, random_state=0).fit([[0, 0], [0, 2], [9, 9], [9, 7]]).inertia_
    4.0
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "init": [StrOptions({"auto", "tree", "k-means++", "random"}), callable, "array-like"],
        "n_init": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
        "metric": [StrOptions({"euclidean", "cosine"})],
    }
    metric: Metric = "euclidean"  # for a pickle that has none

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: Metric = "euclidean",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """Each fit asks for them, and reading the signature is a tenth of a small one."""
        return list(super()._get_param_names())

    def _rows(self, X: ArrayLike, reset: bool = False) -> tuple[Values, tuple[str, ...] | None]:
        """X's values, and the names of its columns."""
        if not reset:
            check_is_fitted(self)
        values, names = with_names(X)
        if not _needs_no_conversion(values) or not self._takes_names(X, names, reset):
            return self._validated(X, reset), names
        matrix = as_rows(values)
        if reset:
            self.n_features_in_ = matrix.shape[1]
        is_as_wide = matrix.shape[1] == self.n_features_in_
        return matrix if is_as_wide else self._validated(X, reset), names

    def _takes_names(self, X: Any, names: tuple[str, ...] | None, reset: bool) -> bool:
        """Sets or checks them, in the plain cases. scikit-learn's way takes as long as a fit."""
        known = getattr(self, "feature_names_in_", None)
        if names is None:
            return known is None and (reset or hasattr(self, "n_features_in_"))
        if len(set(names)) < len(names) or (is_pandas(X) and X.columns.inferred_type != "string"):
            return False
        if reset:
            self.feature_names_in_ = known = np.array(names, object)
        return known is not None and tuple(known) == names

    def _validated(self, X: ArrayLike, reset: bool) -> Values:
        if is_sparse(X):
            return as_rows(validate_data(self, X, reset=reset, skip_check_array=True))
        rows = rows_of(X)
        if is_bfloat16(rows):  # which scikit-learn would copy, or refuse
            return np.asarray(
                validate_data(self, as_matrix(rows), reset=reset, skip_check_array=True)
            )
        # The engine finds NaN and infinity as it reads, which spares a pass over X.
        matrix = validate_data(self, rows, reset=reset, dtype=_TYPES, ensure_all_finite=False)
        with naming_columns(X):
            refuse_rounding(rows, matrix)
        return np.asarray(matrix)

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        self._validate_params()
        (matrix, names), k = self._rows(X, reset=True), self.n_clusters
        if len(matrix) < k:
            raise ValueError(f"n_clusters is {k}, but X has only n_samples={len(matrix)}")
        with naming_columns(names):
            rows = prepare(matrix, self.metric, weights_for(sample_weight, len(matrix)))
        warn_of_blanks(rows.blank_count)
        random = self.random_state
        if callable(self.init) or not isinstance(random, Integral):  # making one takes long
            random = check_random_state(random)
        drawn = callable(self.init) or (isinstance(self.init, str) and self.init == "random")
        n_init = (10 if drawn else 1) if isinstance(self.n_init, str) else self.n_init
        starts = [by_name(self.init, names, "init")]
        if callable(self.init):
            given = X if is_sparse(X) else as_numbers(as_matrix(matrix))
            starts = [
                check_array(self.init(given, k, random_state=random), accept_sparse=True)
                for _ in range(n_init)
            ]
        precision = self._center_type(matrix)
        options: dict[str, Any] = {
            "rule": _small_shift(rows, self._tolerance()),
            "precision": precision,
            "callback": _print_step if self.verbose else None,
        }
        seeds = as_seeds(random, n_init)
        each = (Settings(start, n_init, self.max_iter, self.tol).checked() for start in starts)
        fits = (fit_prepared(rows, k, settings, seeds, **options) for settings in each)
        best = min(fits, key=lambda result: result.inertia)
        if (found := np.count_nonzero(best.sizes)) < k:
            message = f"only {found} of {k} clusters have rows; X may have too few distinct rows"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.cluster_centers_: NDArray[Any] = best.centers.astype(precision)
        self.labels_, self.inertia_, self.n_iter_ = best.labels, best.inertia, best.n_iter
        self._fitted = replace(best, labels=best.labels[:0], columns=names)
        return self

    def _center_type(self, matrix: Values) -> type:
        """In float64, a unit vector stays one."""
        return np.float64 if self.metric == "cosine" else _result_type(matrix)

    def _tolerance(self) -> float:
        return self.tol

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _clustering(self) -> Clustering:
        """The fit, which keeps its prepared centres, unless the user has set others."""
        fitted: Clustering | None = getattr(self, "_fitted", None)
        names = fitted.columns if fitted else None
        centers = as_matrix(by_name(self.cluster_centers_, names, "cluster_centers_"))
        if fitted and np.array_equal(fitted.centers, centers):
            return fitted
        points = as_centers(centers, centers.shape[1], "cluster_centers_", self.metric == "cosine")
        labels, sizes = np.empty(0, np.int32), np.zeros(len(points), int)
        return Clustering(points, labels, 0, sizes, 0, False, self.metric)

    def predict(self, X: ArrayLike) -> Labels:
        matrix, _ = self._rows(X)
        return self._clustering().predict(matrix)

    def fit_predict(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Labels:
        return self.fit(X, sample_weight=sample_weight).labels_

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        matrix, _ = self._rows(X)
        return self._clustering().transform(matrix).astype(_result_type(matrix), copy=False)

    def fit_transform(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Any:
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The negative inertia of X."""
        matrix, _ = self._rows(X)
        return -self._labels_and_inertia(matrix, weights_for(sample_weight, len(matrix)))[1]

    def _labels_and_inertia(self, matrix: Values, weights: Floats | None) -> tuple[Labels, float]:
        fitted = self._clustering()
        labels, squared = fitted._prepared.nearest(fitted._checked(matrix), thread_count(None))
        distances = squared / 2 if fitted.metric == "cosine" else squared
        return labels, float((distances if weights is None else distances * weights).sum())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags


def _needs_no_conversion(values: Any) -> bool:
    """Whether the engine reads the type that scikit-learn would convert them to."""
    if isinstance(values, TableView):
        return values.dtype in (np.float64, values.pieces[0][0].dtype)
    is_matrix = type(values) is np.ndarray and values.ndim == 2 and values.size > 0
    return is_matrix and (values.dtype in _TYPES or values.dtype in (np.int32, np.int64))


def weights_for(sample_weight: ArrayLike | None, rows: int) -> Floats | None:
    if isinstance(sample_weight, Real):
        return as_weights(np.full(rows, sample_weight), rows)
    return as_weights(sample_weight, rows)


def _result_type(matrix: Values) -> type:
    return np.float32 if matrix.dtype == np.float32 else np.float64


def _print_step(step: Step) -> None:
    print(f"Iteration {step.index}, {step.n_changed} labels changed.")


def _small_shift(rows: LocalRows | SparseRows, tol: float) -> StoppingRule:
    """scikit-learn's rule: the centres' squared shifts are within `tol` of the mean variance."""
    # No variance is above the largest square, so most steps need no pass over the rows.
    known: list[float] = []

    def variance(run: Run) -> float:
        if not known:
            known.append(_mean_variance(rows, run))
        return known[0]

    return StoppingRule(tol, rows.ranges[0][0] ** 2, variance, by_shift=True)
