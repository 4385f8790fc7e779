# csrc/fastkm.h documents each call. Arrays other than a Matrix must be contiguous.
from typing import Any, Literal

from numpy.typing import NDArray

from ._types import Floats, Indices, Labels, Matrix, Range

MAX_COLUMNS: int
MAX_VALUE: float
BAND_ROWS: int
LEAD_ROWS: int

class BadValue(ValueError): ...

def select_isa(name: str | None) -> bool: ...
def isa() -> str: ...
def available_isas() -> list[str]: ...
def thread_runtime() -> str: ...
def default_threads() -> int: ...
def force_method(method: Literal["auto", "float", "screen", "boxes"], groups: int) -> None: ...

class Grid:
    def __init__(self, n: int, d: int, values: Range, weights: Range | None) -> None: ...
    @property
    def width(self) -> int: ...
    @property
    def weighted(self) -> bool: ...
    def rounders(self) -> tuple[Floats, Floats]: ...
    def move_rows(
        self,
        totals: Floats,
        rows: Matrix,
        unit: bool,
        weights: Floats | None,
        sources: Labels | None,
        targets: Labels,
        threads: int,
    ) -> None: ...
    def means(
        self, totals: Floats, previous: Floats, unit: bool, threads: int
    ) -> tuple[Floats, Floats, float, float, int]: ...

class Rows:
    def __init__(
        self, data: Matrix, weights: Floats | None, unit: bool, memory_limit: int, threads: int
    ) -> None: ...
    def ranges(self) -> tuple[Range, Range | None]: ...
    def seed(
        self, count: int, trials: int, seed: int, closest: Floats | None, threads: int
    ) -> Indices: ...
    def bisect(
        self, rows: Indices, labels: Labels, centers: Floats, turn: int, threads: int
    ) -> tuple[Floats, Floats, Floats, Floats]: ...
    def transfer(
        self, labels: Labels, centers: Floats, masses: Floats, tolerance: float, threads: int
    ) -> float: ...

class Shard:
    labels: Labels
    totals: Floats
    def __init__(
        self, rows: Rows, k: int, grid: Grid | None, labels: Labels, threads: int
    ) -> None: ...
    def step(self, centers: Floats) -> int: ...
    def batch(
        self, centers: Floats, rows: Indices, prior: float, masses: Floats | None = None
    ) -> Floats: ...

class Model:
    def __init__(self, centers: Floats, like: Matrix, unit: bool, threads: int) -> None: ...
    def assign(
        self,
        data: Matrix,
        threads: int,
        distances: Floats | None = None,
    ) -> Labels: ...

def weight_range(weights: Floats | None) -> Range | None: ...
def merge_costs(points: Floats, weights: Floats, threads: int) -> Floats: ...
def merge(points: Floats, weights: Floats, kept: int, unit: bool, threads: int) -> None: ...
def inertia(
    data: Matrix,
    weights: Floats | None,
    unit: bool,
    centers: Floats,
    labels: Labels,
    threads: int,
    distances: Floats | None = None,
) -> float: ...
def deciding_distances(rows: Matrix, centers: Floats, labels: Labels) -> Floats: ...
def read_rows(data: Matrix, unit: bool) -> Floats: ...
def flatten(data: Matrix, directions: bool, threads: int) -> Floats: ...
def count_labels(labels: Labels, k: int, threads: int) -> Indices: ...
def transform(data: Matrix, unit: bool, centers: Floats, threads: int) -> NDArray[Any]: ...
def silhouette_sums(
    data: Matrix,
    unit: bool,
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
