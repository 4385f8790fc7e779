"""k-means beside hierarchical clustering and a Gaussian mixture, on the same rows."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _engine
from ._base.extras import needs
from ._base.inputs import as_count, as_generator, as_k, as_seeds, check_choice
from ._base.sparse import is_sparse
from ._base.text import format_table
from ._base.types import Floats, Indices, Labels, Metric, Seed
from ._fit import fit_prepared
from ._shards.local import prepare
from ._side_by_side import Settings
from .metrics import inertia, purity
from .metrics._agreement import Average
from .metrics._labels import Coded, encode
from .metrics._silhouette import Others
from .selection import Scorer, Sweep, as_ks

LINKAGES = ("single", "complete", "average", "ward")
MAX_ROWS = 5000
_FULL_COVARIANCE_COLUMNS = 64  # a wider mixture has too many parameters for MAX_ROWS rows


class Method(NamedTuple):
    """One method's labels for the compared rows, and its scores. NaN stands for "not defined"."""

    labels: Labels
    inertia: float
    silhouette: float
    nmi: float
    purity: float
    seconds: float


@dataclass(frozen=True, repr=False)
class Comparison:
    """Prints as a table.

    Attributes
    ----------
    methods : dict of Method, by name
    trees : dict of SciPy linkage matrices, by name
    rows : the indices in X of the rows that every method clustered and was scored on
    n_rows : the rows in X
    """

    methods: dict[str, Method]
    trees: dict[str, Floats]
    rows: Indices
    n_rows: int
    _scorer: Scorer

    def cut(self, linkage: str, k: int) -> Labels:
        """The labels from cutting one of the trees into k clusters."""
        check_choice(linkage, "linkage", self.trees)
        return _cut(self.trees[linkage], as_k(k, len(self.rows)))

    def sweep(self, linkage: str, ks: Iterable[int]) -> Sweep:
        """The scores of one of the trees, cut at each k."""
        ks = as_ks(ks, len(self.rows))
        scores = [[_score(self._scorer, self.cut(linkage, k))] for k in ks]
        return self._scorer.summarize(ks, scores, {})

    def __repr__(self) -> str:
        has_truth = self._scorer.truth is not None
        header = ["method", "inertia", "silhouette", *(["NMI", "purity"] * has_truth), "seconds"]
        lines = [
            [
                name,
                f"{method.inertia:.7g}",
                f"{method.silhouette:.4f}",
                *([f"{method.nmi:.4f}", f"{method.purity:.4f}"] * has_truth),
                f"{method.seconds:.3f}",
            ]
            for name, method in self.methods.items()
        ]
        table = format_table(header, lines)
        if len(self.rows) == self.n_rows:
            return table
        return (
            f"{table}\nEvery method used the same sample of {len(self.rows):,} of {self.n_rows:,} "
            f"rows{', drawn per class' * has_truth}, since linkage is quadratic."
        )


def _cut(tree: Floats, k: int) -> Labels:
    from scipy.cluster.hierarchy import fcluster

    # Cutting by the order of merges gives exactly k clusters even where heights tie.
    ranked = np.column_stack([tree[:, :2], np.arange(len(tree)), tree[:, 3]])
    return np.asarray(fcluster(ranked, len(tree) - k + 0.5, "distance") - 1, np.int32)


def _score(scorer: Scorer, labels: Labels) -> tuple[float, float, float]:
    metric: Metric = "cosine" if scorer.rows.cosine else "euclidean"
    return scorer(labels, inertia(scorer.rows.matrix, labels, metric=metric))


def _sample(n: int, size: int, classes: Coded | None, rng: np.random.Generator) -> Indices:
    """Each class keeps its share of the rows, and at least one while there is room."""
    if classes is None:
        return np.sort(rng.permutation(n)[:size] if n <= size else rng.choice(n, size, False))
    shuffled = rng.permutation(n)
    by_class = shuffled[np.argsort(classes.codes[shuffled], kind="stable")]
    ranks = np.arange(n) - np.repeat(np.cumsum(classes.sizes) - classes.sizes, classes.sizes)
    depths = np.empty(n)
    depths[by_class] = ranks / np.repeat(classes.sizes, classes.sizes)
    return np.sort(shuffled[np.argsort(depths[shuffled], kind="stable")[:size]])


def compare(
    X: ArrayLike,
    k: int,
    *,
    truth: ArrayLike | None = None,
    metric: Metric = "euclidean",
    max_rows: int = MAX_ROWS,
    others: Others = "nearest",
    average: Average = "arithmetic",
    seed: Seed = 0,
    n_threads: int | None = None,
) -> Comparison:
    """Clusters X with k-means, four linkages and a Gaussian mixture, and scores them alike.

    Above `max_rows` rows, all methods share one sample, drawn per class if `truth` is given. For
    cosine, all work on the rows' directions. The mixture has full covariances up to 64 columns, and
    diagonal ones beyond. Needs the `sklearn` extra.
    """
    with needs("sklearn"):
        from scipy.cluster.hierarchy import linkage
        from scipy.spatial.distance import squareform
        from sklearn.mixture import GaussianMixture

    if is_sparse(X):
        raise TypeError("X is sparse, and the other methods need dense data; pass X.toarray()")
    everything, rng = prepare(X, metric, None, n_threads, memory_limit=0), as_generator(seed)
    classes = None if truth is None else encode(truth, "truth", everything.n)
    rows = _sample(everything.n, as_count(max_rows, "max_rows", least=2), classes, rng)
    if len(rows) < 2:
        raise ValueError("a comparison needs at least 2 rows")
    k, points = as_k(k, len(rows)), np.asarray(everything.take(rows))
    sample = prepare(points, metric, None, n_threads)
    scorer = Scorer(sample, None if classes is None else classes.codes[rows], others, average)
    trees: dict[str, Floats] = {}

    def agglomerate(name: str) -> Labels:
        distances = _engine.transform(points, False, points, sample.threads)
        trees[name] = linkage(squareform(distances, checks=False), name)
        return _cut(trees[name], k)

    def mix() -> Labels:
        shape = "full" if sample.d <= _FULL_COVARIANCE_COLUMNS else "diag"
        # Its regularization is absolute, so it gets rows of unit scale.
        centred = points - points.mean(axis=0)
        mixture = GaussianMixture(k, covariance_type=shape, random_state=rng.integers(2**31))
        return np.asarray(mixture.fit_predict(centred / (centred.std() or 1)), np.int32)

    def run(cluster: Callable[[], Labels]) -> Method:
        start = time.perf_counter()
        labels = cluster()
        seconds = time.perf_counter() - start
        accuracy = np.nan if scorer.truth is None else purity(scorer.truth, labels)
        return Method(labels, *_score(scorer, labels), accuracy, seconds)

    methods = {"k-means": run(lambda: fit_prepared(sample, k, Settings(), as_seeds(rng, 1)).labels)}
    methods |= {name: run(partial(agglomerate, name)) for name in LINKAGES}
    methods["gaussian mixture"] = run(mix)
    return Comparison(methods, trees, rows, everything.n, scorer)
