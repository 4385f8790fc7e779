# csrc/fastkm.h documents each call. Arrays other than a Matrix must be contiguous.
from typing import Any, Literal, Protocol

from numpy.typing import NDArray

from .._base.sparse import SparseView
from .._base.table_view import TableView, Values
from .._base.types import Floats, Indices, Labels, Matrix, Range

FRACTION_BITS: dict[str, int]  # by the name of each type of element
BAND_ROWS: int
LEAD_ROWS: int
START_STEPS: int

def select_isa(name: str | None) -> bool: ...
def isa() -> str: ...
def available_isas() -> list[str]: ...
def thread_runtime() -> str: ...
def default_threads() -> int: ...
def counts() -> dict[str, int]: ...
def force_method(
    method: Literal["auto", "float", "shorts", "screen", "sketches", "boxes"], groups: int
) -> None: ...

class SumFormat:
    width: int
    limb_stride: int
    weights_at: int
    count_at: int
    def __init__(self, n: int, d: int, values: Range, weights: Range | None) -> None: ...
    def rounders(self) -> tuple[Floats, Floats]: ...
    def move_rows(
        self,
        totals: Floats,
        rows: Values,
        cosine: bool,
        weights: Floats | None,
        sources: Labels | None,
        targets: Labels,
        threads: int,
    ) -> None: ...
    def means(
        self, totals: Floats, previous: Floats, cosine: bool, threads: int
    ) -> tuple[Floats, Floats, float, float, int]: ...

class Prepared:
    def __init__(
        self,
        data: Values,
        weights: Floats | None,
        cosine: bool,
        memory_limit: int,
        threads: int,
        first_row: int = 0,
        keeps_codes: bool = True,
    ) -> None: ...
    def ranges(self) -> tuple[Range, Range | None]: ...
    def values(self) -> Matrix | TableView:
        """Those given, or the engine's row-major copy."""
    def seed(self, count: int, seed: int, closest: Floats | None, threads: int) -> Indices: ...
    def means_of(self, labels: Labels, k: int, threads: int) -> Floats: ...
    def auto_start(
        self, k: int, all_rows: int, seed: int, threads: int
    ) -> tuple[Floats, float]: ...
    def breathe(self, centers: Floats, breaths: int, seed: int, threads: int) -> Floats: ...
    def rearrange(
        self, given: Floats, k: int, seed: int, threads: int
    ) -> tuple[Floats, Labels, Floats, Floats, Floats]:
        """The fields of an `fk_layout`, from any number of centres."""
    def hartigan(
        self, centers: Floats, tolerance: float, threads: int
    ) -> tuple[Floats, Labels, Floats, float]:
        """Centres, labels, masses and the inertia."""

class Steps:
    centers: Floats
    totals: Floats
    def __init__(
        self, prepared: Prepared, k: int, format: SumFormat, labels: Labels, threads: int
    ) -> None: ...
    def step(self, centers: Floats) -> None: ...
    def changed(self) -> int: ...
    def inertia(self) -> float: ...

class _Driven(Protocol):
    """The calls of fk_stepper and fk_stopping_rule. They return the fields that those set."""
    def update(self, index: int) -> tuple[float, float, bool, bool]: ...
    def step(self) -> tuple[bool, bool]: ...
    def measure(self) -> float: ...

def lloyd(
    driven: _Driven,
    steps: Steps | None,
    max_iter: int,
    keeps_empty: bool,
    by_shift: bool,
    tol: float,
    scale: float,
) -> tuple[int, bool]:
    """Given `steps`, the engine drives those itself until a cluster is empty."""

def fit_many(
    tasks: list[tuple[Values, Floats | None, int, int]],
    cosine: bool,
    plusplus: bool,
    keeps_empty: bool,
    max_iter: int,
    tol: float,
    memory_limit: int,
    threads: int,
) -> list[tuple[Floats, Labels, float, Indices, int, bool] | None]:
    """A task is rows, weights, k and a seed. None where `fit` would mend, warn or raise."""

def cut_line(
    values: Floats, weights: Floats, penalty: float, threads: int
) -> tuple[Indices, float]:
    """The edges and the inertia of an `fk_classes`."""

def keep_limits(
    data: Matrix,
    centers: Floats,
    fewest: int,
    most: int,
    prices: Floats,
    near: Labels,
    costs: Floats,
) -> Labels:
    """Changes the prices, as `fk_transport` says."""

class Points:
    shape: tuple[int, int]
    def by_columns(self) -> tuple[Floats, Labels, Indices]:
        """The arrays of SciPy's CSC."""

class Sparse:
    view: SparseView  # without repeated columns
    values: SparseView  # the same or, under `cosine`, its directions
    def __init__(self, view: SparseView, cosine: bool, threads: int, name: str = "X") -> None: ...
    def range(self) -> Range: ...
    def points(self) -> Points: ...
    def nearest(self, points: Points, distances: Floats | None = None) -> Labels: ...
    def top(self, points: Points, count: int) -> tuple[Labels, Floats]: ...
    def distances(self, points: Points, labels: Labels) -> Floats: ...
    def means(
        self, format: SumFormat, weights: Floats | None, labels: Labels, previous: Points
    ) -> tuple[Points, Floats, float, float, int]: ...
    def transform(
        self,
        points: Points,
        indices: Indices | None = None,
        is_single: bool = False,
        run_ends: Indices | None = None,
    ) -> NDArray[Any]: ...
    def hartigan(
        self, weights: Floats | None, labels: Labels, k: int, tolerance: float, most_passes: int
    ) -> tuple[Floats, Labels, Floats, float]:
        """Changes the labels, and returns the rest of fk_sparse_partition."""

def uniform_draws(seed: int, count: int) -> Floats: ...

class Model:
    def __init__(self, centers: Floats, like: Values, cosine: bool, threads: int) -> None: ...
    def assign(
        self, data: Values, threads: int, distances: Floats | None, first_row: int
    ) -> Labels: ...
    def top(
        self, data: Values, count: int, threads: int, first_row: int
    ) -> tuple[Labels, Floats]: ...

def weight_range(weights: Floats | None) -> Range | None: ...
def inertia(
    data: Values,
    weights: Floats | None,
    cosine: bool,
    centers: Floats,
    labels: Labels,
    threads: int,
    distances: Floats | None = None,
) -> float: ...
def deciding_distances(rows: Matrix, centers: Floats, labels: Labels) -> Floats: ...
def read_rows(data: Values, cosine: bool) -> Floats: ...
def blank_rows(data: Values, threads: int) -> Indices: ...
def count_labels(labels: Labels, k: int, threads: int) -> Indices: ...
def transform(data: Values, cosine: bool, centers: Floats, threads: int) -> NDArray[Any]: ...
def silhouette_sums(
    data: Values,
    order: Indices,
    labels: Labels,
    sizes: Indices,
    scored: Indices | None,
    scored_labels: Labels | None,
    sums: Floats,
    first: int,
    end: int,
    threads: int,
) -> None: ...
def dither(
    pixels: Matrix,
    first_row: int,
    rows: int,
    palette: Matrix,
    channels: int,
    strength: float,
    mean_error: float,
    threads: int,
) -> Labels: ...
