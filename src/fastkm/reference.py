"""Lloyd's algorithm in plain Python: slow, short, and what the engine is tested against.

k-means looks for k centres that make the *inertia* small: the sum of squared distances from each
row to its nearest centre. Lloyd's algorithm repeats two moves, neither of which can raise it:

1. assign each row to its nearest centre;
2. move each centre to the mean of its rows.

>>> fit([[0, 0], [0, 2], [9, 9], [9, 7]], 2, init="first").centers
[[0.0, 1.0], [9.0, 8.0]]
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

Point: TypeAlias = list[float]


@dataclass(frozen=True)
class Result:
    centers: list[Point]
    labels: list[int]
    inertia: float
    sizes: list[int]
    n_iter: int
    converged: bool


def distance(a: Point, b: Point) -> float:
    """The squared distance, added in column order. The square root would not change any ranking."""
    total = 0.0
    for x, y in zip(a, b, strict=True):
        total += (x - y) * (x - y)
    return total


def nearest(row: Point, centers: list[Point]) -> int:
    """The index of the nearest centre; on a tie, the lowest."""
    return min(range(len(centers)), key=lambda j: distance(row, centers[j]))


def assign(rows: list[Point], centers: list[Point]) -> list[int]:
    return [nearest(row, centers) for row in rows]


def mean(rows: list[Point], weights: list[float]) -> Point:
    """The point with the least weighted squared distance to the rows."""
    if all(row == rows[0] for row in rows):
        return rows[0]  # adding and dividing could round it
    total = math.fsum(weights)
    return [
        math.fsum(weight * x for weight, x in zip(weights, column, strict=True)) / total
        for column in zip(*rows, strict=True)
    ]


def direction(point: Point) -> Point:
    """The point scaled to length 1. Between directions, distance is 2 × (1 − cosine)."""
    top = max(map(abs, point))
    if top == 0:
        raise ValueError("a centre of zeros has no direction")
    scaled = [x / top for x in point]  # so that parallel points round alike
    length = math.hypot(*scaled)
    return [x / length for x in scaled]


def members_of(labels: list[int], weights: list[float], k: int) -> list[list[int]]:
    """For each cluster, the indices of the rows that pull on its centre."""
    clusters: list[list[int]] = [[] for _ in range(k)]
    for i, label in enumerate(labels):
        if weights[i] > 0:
            clusters[label].append(i)
    return clusters


def relocate(rows: list[Point], centers: list[Point], clusters: list[list[int]]) -> bool:
    """Gives each empty cluster the farthest row that another can spare, with that row's copies."""
    empties = [j for j, cluster in enumerate(clusters) if not cluster]
    if not empties:
        return False
    moved = False
    for closeness, i, donor in sorted(
        (-distance(rows[i], centers[j]), i, j)
        for j, cluster in enumerate(clusters)
        for i in cluster
    ):
        if not empties or closeness == 0:
            break
        copies = [other for other in clusters[donor] if rows[other] == rows[i]]
        if 0 < len(copies) < len(clusters[donor]):
            clusters[donor] = [other for other in clusters[donor] if rows[other] != rows[i]]
            clusters[empties.pop(0)] = copies
            moved = True
    return moved


def update(
    rows: list[Point], weights: list[float], cluster: list[int], center: Point, cosine: bool
) -> Point:
    """A cluster's next centre. With no rows, or no direction, it stays where it is."""
    if not cluster:
        return center
    moved = mean([rows[i] for i in cluster], [weights[i] for i in cluster])
    if not cosine or all(rows[i] == moved for i in cluster):
        return moved
    return direction(moved) if any(moved) else center


def inertia(
    rows: list[Point], weights: list[float], centers: list[Point], labels: list[int]
) -> float:
    return math.fsum(
        weight * distance(row, centers[label])
        for row, weight, label in zip(rows, weights, labels, strict=True)
    )


def gain(
    weights: list[float], clusters: list[list[int]], before: list[Point], after: list[Point]
) -> float:
    """How much an update lowered the inertia."""
    return math.fsum(
        math.fsum(weights[i] for i in cluster) * distance(old, new)
        for cluster, old, new in zip(clusters, before, after, strict=True)
    )


def has_converged(clusters: list[list[int]], earlier: list[list[int]] | None) -> bool:
    """The same clusters have the same means, so no later step would change anything."""
    return clusters == earlier


def _points(rows: Iterable[Iterable[float]], cosine: bool) -> list[Point]:
    points = [[float(x) for x in row] for row in rows]
    if not all(math.isfinite(x) for point in points for x in point):
        raise ValueError("every value must be finite")
    return [direction(point) for point in points] if cosine else points


def fit(
    X: Iterable[Iterable[float]],
    k: int,
    *,
    init: str | Iterable[Iterable[float]] = "first",
    max_iter: int = 300,
    tol: float = 1e-4,
    metric: str = "euclidean",
    empty: str = "relocate",
    sample_weight: Sequence[float] | None = None,
) -> Result:
    """Lloyd from `init`, which is "first" or k centres. The rest is as in `fastkm.fit`."""
    if metric not in ("euclidean", "cosine") or empty not in ("relocate", "drop", "keep"):
        raise ValueError(f"unknown metric {metric!r} or rule for empty clusters {empty!r}")
    if isinstance(init, str) and init != "first":
        raise ValueError("the reference starts from 'first' or from given centres")
    cosine = metric == "cosine"
    rows = _points(X, False)
    # A row of zeros has no direction. It gets any, and no weight; in the end it takes label 0.
    blanks = [i for i, row in enumerate(rows) if cosine and not any(row)]
    for i in blanks:
        rows[i][0] = 1.0
    rows = _points(rows, cosine)
    centers = rows[:k] if isinstance(init, str) else _points(init, cosine)
    weights = [1.0] * len(rows) if sample_weight is None else [float(w) for w in sample_weight]
    if not 1 <= k == len(centers) <= len(rows):
        raise ValueError(f"k is {k}, with {len(centers)} centres and {len(rows)} rows")
    if len(weights) != len(rows) or min(weights) < 0 or not 0 < sum(weights) < math.inf:
        raise ValueError("each row needs a finite weight of at least 0, and not all may be 0")
    lost = math.fsum(weights[i] for i in blanks)
    for i in blanks:
        weights[i] = 0.0

    labels = assign(rows, centers)
    earlier, n_iter, converged = None, 0, False
    while n_iter < max_iter and not converged:
        n_iter += 1
        clusters = members_of(labels, weights, len(centers))
        unchanged = has_converged(clusters, earlier)
        if empty == "drop":
            centers = [center for center, cluster in zip(centers, clusters, strict=True) if cluster]
            clusters = [cluster for cluster in clusters if cluster]
        earlier = list(clusters)
        relocated = empty == "relocate" and relocate(rows, centers, clusters)

        before = centers
        centers = [update(rows, weights, clusters[j], old, cosine) for j, old in enumerate(before)]
        labels = assign(rows, centers)

        gained = gain(weights, clusters, before, centers)
        small_gain = gained < tol * inertia(rows, weights, centers, labels)
        none_empty = empty == "keep" or all(members_of(labels, weights, len(centers)))
        converged = not relocated and (unchanged or (small_gain and none_empty))

    total = inertia(rows, weights, centers, labels) / (2 if cosine else 1) + lost
    for i in blanks:
        labels[i] = 0
    sizes = [labels.count(j) for j in range(len(centers))]
    converged = converged or has_converged(members_of(labels, weights, len(centers)), earlier)
    return Result(centers, labels, total, sizes, n_iter, converged)
