# csrc/fastkm.h documents each call. Arrays other than a Matrix must be contiguous.
from typing import Any, Literal

from numpy.typing import NDArray

from .._base.types import Floats, Indices, Labels, Matrix, Range

FRACTION_BITS: dict[str, int]  # by the name of each type of element
BAND_ROWS: int
LEAD_ROWS: int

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
        rows: Matrix,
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
        data: Matrix,
        weights: Floats | None,
        cosine: bool,
        memory_limit: int,
        threads: int,
        first_row: int = 0,
    ) -> None: ...
    def ranges(self) -> tuple[Range, Range | None]: ...
    def seed(
        self, count: int, trials: int, seed: int, closest: Floats | None, threads: int
    ) -> Indices: ...
    def bisect(
        self, indices: Indices, labels: Labels, centers: Floats, turn: int, threads: int
    ) -> tuple[Floats, Floats, Floats, Floats]: ...
    def transfer(
        self, labels: Labels, centers: Floats, masses: Floats, tolerance: float, threads: int
    ) -> float: ...

class Steps:
    centers: Floats
    totals: Floats
    def __init__(
        self, prepared: Prepared, k: int, format: SumFormat, labels: Labels, threads: int
    ) -> None: ...
    def step(self, centers: Floats) -> int: ...

class Batcher:
    def __init__(self, prepared: Prepared, k: int, threads: int) -> None: ...
    def step(
        self,
        centers: Floats,
        indices: Indices,
        prior: float,
        labels: Labels,
        masses: Floats | None = None,
    ) -> Floats: ...

class Model:
    def __init__(self, centers: Floats, like: Matrix, cosine: bool, threads: int) -> None: ...
    def assign(
        self, data: Matrix, threads: int, distances: Floats | None, first_row: int
    ) -> Labels: ...

def weight_range(weights: Floats | None) -> Range | None: ...
def merge_costs(points: Floats, weights: Floats, threads: int) -> Floats: ...
def merge(points: Floats, weights: Floats, kept: int, cosine: bool, threads: int) -> None: ...
def inertia(
    data: Matrix,
    weights: Floats | None,
    cosine: bool,
    centers: Floats,
    labels: Labels,
    threads: int,
    distances: Floats | None = None,
) -> float: ...
def deciding_distances(rows: Matrix, centers: Floats, labels: Labels) -> Floats: ...
def read_rows(data: Matrix, cosine: bool) -> Floats: ...
def flatten(data: Matrix, directions: bool, threads: int) -> Floats: ...
def count_labels(labels: Labels, k: int, threads: int) -> Indices: ...
def transform(data: Matrix, cosine: bool, centers: Floats, threads: int) -> NDArray[Any]: ...
def silhouette_sums(
    data: Matrix,
    cosine: bool,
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
