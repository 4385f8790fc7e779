"""Choose k on subsets of the digits, beside linkage. Writes curves and trees for each subset."""

from pathlib import Path

import numpy as np

import fastkm
from fastkm import io, plot

data = Path(__file__).parent / "data"
images = io.read_idx(data / "t10k-images-idx3-ubyte.gz")[:2000]
digits = io.read_idx(data / "t10k-labels-idx1-ubyte.gz")[:2000]
ks = [2, 4, 8, 16, 32]

for subset in ("2467", "67"):
    kept = np.isin(digits, list(map(int, subset)))
    X, truth = images[kept], digits[kept]
    sweep = fastkm.sweep(X, ks, truth=truth)
    comparison = fastkm.compare(X, len(subset), truth=truth)
    print(f"Digits {subset}", sweep, comparison, sep="\n\n", end="\n\n")
    linkages = {name: comparison.sweep(name, ks) for name in comparison.trees}
    plot.save(plot.curves({"k-means": sweep} | linkages), f"curves-{subset}.png")
    plot.save(plot.dendrograms(comparison), f"trees-{subset}.png")
