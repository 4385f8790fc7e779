"""What k-means sees in 10,000 handwritten digits. Writes digit-centers.png."""

import time
from pathlib import Path

import numpy as np

import fastkm
from fastkm import io, metrics, plot

data = Path(__file__).parent / "data"
X = io.read_idx(data / "t10k-images-idx3-ubyte.gz")
truth = io.read_idx(data / "t10k-labels-idx1-ubyte.gz")

start = time.perf_counter()
result = fastkm.fit(X, 16)
print(f"16 clusters of {len(X):,} digits in {1000 * (time.perf_counter() - start):.0f} ms")
print(f"purity {metrics.purity(truth, result.labels):.3f}: the share with their cluster's digit")
print(f"NMI {metrics.nmi(truth, result.labels):.3f}: 1 would be the true classes, and 0 chance")
print(f"silhouette {metrics.silhouette(X, result.labels):.3f}: near 0, as digits shade into others")

# Each centre in 7 lines of 10 characters, under the digit that most of its rows are.
majorities = metrics.majority_labels(truth, result.labels)
ink = result.centers.reshape(16, 28, 28)[:, 4:25, 4:24].reshape(16, 7, 3, 10, 2).mean(axis=(2, 4))
shades = np.array(list("  .+#@"))[(ink / ink.max(axis=(1, 2), keepdims=True) * 5.99).astype(int)]
for clusters in np.split(np.array(sorted(majorities, key=majorities.__getitem__)), 2):
    print("\n" + "".join("{} ({:.0%})".format(*majorities[j]).center(10) for j in clusters))
    print("\n".join("".join(shades[clusters, line].ravel()) for line in range(7)))

plot.save(plot.center_images(X, result), "digit-centers.png")
print("\nThe centres, with some of their rows, are in digit-centers.png")
