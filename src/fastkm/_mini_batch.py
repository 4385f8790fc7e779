"""`MiniBatchKMeans`: scikit-learn's interface over `fit` and `Stream`."""

from __future__ import annotations

import copy
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ._base.inputs import as_matrix, naming_columns
from ._base.sparse import is_sparse
from ._base.types import Floats, Metric
from ._clustering import assign
from ._engine import as_centers
from ._estimator import Interval, KMeans, weights_for
from ._stream import Stream

_LAZY = ("cluster_centers_", "labels_", "inertia_")


class MiniBatchKMeans(KMeans):
    """`sklearn.cluster.MiniBatchKMeans`. `fit` is that of `KMeans`, which is sooner and better.

    `partial_fit` adds to a `fastkm.Stream`. The centres are fitted when they are next needed, and
    keep the numbers of the nearest earlier ones, or of an array given as `init`. `batch_size`,
    `compute_labels`, `max_no_improvement`, `init_size` and `reassignment_ratio` have no effect, and
    a `tol` of 0 stands for that of `KMeans`.

    Examples
    --------
    >>> model = MiniBatchKMeans(2, random_state=0).partial_fit([[0], [2]]).partial_fit([[9], [11]])
    >>> model.cluster_centers_.tolist(), model.labels_.tolist()
    ([[1.0], [10.0]], [1, 1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        name: kinds
        for name, kinds in KMeans._parameter_constraints.items()
        if name not in ("copy_x", "algorithm")
    } | {
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "compute_labels": ["boolean"],
        "max_no_improvement": [Interval(Integral, 0, None, closed="left"), None],
        "init_size": [Interval(Integral, 1, None, closed="left"), None],
        "reassignment_ratio": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: Metric = "euclidean",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric

    def _tolerance(self) -> float:
        return self.tol or KMeans().tol

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        super().fit(X, sample_weight=sample_weight)
        weights = weights_for(sample_weight, len(self.labels_))
        self._masses = np.bincount(self.labels_, weights, self.n_clusters)
        self._stream: Stream | None = None
        self._batch: tuple[Any, Any] | None = None
        self.n_steps_, self._setting = self.n_iter_, (self.n_clusters, self.metric)
        return self

    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """After `fit`, it goes on from those centres, each with its cluster's weight."""
        if is_first := not hasattr(self, "n_steps_"):
            self._validate_params()
        values, names = self._rows(X, reset=is_first)
        matrix = values if is_sparse(values) else as_matrix(values)
        weights, setting = weights_for(sample_weight, len(matrix)), (self.n_clusters, self.metric)
        if is_first:
            counted = len(matrix) if weights is None else np.count_nonzero(weights)
            if counted < self.n_clusters:
                raise ValueError(f"n_samples={counted} should be >= n_clusters={self.n_clusters}.")
            self._earlier, self._setting = self._given_centers(matrix.shape[1]), setting
        elif setting != self._setting:
            raise ValueError("n_clusters or metric has changed; call fit, or start a new estimator")
        stream = vars(self).get("_stream")
        if stream is None:
            stream = Stream(self.n_clusters, metric=self.metric, seed=self.random_state)
            if not is_first:
                stream.add(self.cluster_centers_, self._masses)
        with naming_columns(names):
            stream.add(matrix, weights)
        self._earlier = vars(self).get("cluster_centers_", vars(self).get("_earlier"))
        for name in _LAZY:
            self.__dict__.pop(name, None)
        self._stream, self._batch = stream, copy.deepcopy((matrix, weights))
        self.n_steps_ = 1 if is_first else self.n_steps_ + 1
        return self

    def __getstate__(self) -> dict[str, Any]:
        """So that a shallow copy has a stream of its own."""
        state: dict[str, Any] = super().__getstate__()
        return state | {name: copy.copy(state[name]) for name in state.keys() & {"_stream"}}

    def __sklearn_is_fitted__(self) -> bool:
        return "n_steps_" in vars(self)

    def _given_centers(self, columns: int) -> Any:
        if isinstance(self.init, str) or callable(self.init):
            return None
        centers = as_centers(self.init, columns, "init")
        if len(centers) != self.n_clusters:
            raise ValueError(f"init has {len(centers)} rows, but k is {self.n_clusters}")
        return centers

    def __getattr__(self, name: str) -> Any:
        """What `partial_fit` has put off. `labels_` and `inertia_` are those of its last batch."""
        if name not in _LAZY or vars(self).get("_batch") is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        assert self._stream
        assert self._batch
        batch, weights = self._batch
        if name == "cluster_centers_":
            centers = self._stream.result().centers
            if self._earlier is not None:
                centers = _numbered_as(self._earlier, centers)
            self.cluster_centers_ = centers.astype(self._center_type(batch))
        else:
            self.labels_, self.inertia_ = self._labels_and_inertia(batch, weights)
        return vars(self)[name]


def _numbered_as(earlier: Floats, centers: Floats) -> Floats:
    """Each centre takes the number of the nearest earlier one, unless another is nearer to that."""
    order, distances = assign(earlier, centers)
    nearest_first = distances.argsort(kind="stable")
    taken, first = np.unique(order[nearest_first], return_index=True)
    numbers = np.arange(len(centers))
    order[np.setdiff1d(numbers, nearest_first[first])] = np.setdiff1d(numbers, taken)
    return centers[order]
