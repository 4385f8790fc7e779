"""What k-means sees in handwritten digits. Writes digit-centers.png."""

from pathlib import Path

import fastkm
from fastkm import io, metrics, plot

data = Path(__file__).parent / "data"
X = io.read_idx(data / "t10k-images-idx3-ubyte.gz")
truth = io.read_idx(data / "t10k-labels-idx1-ubyte.gz")

result = fastkm.fit(X, 16)
for cluster, (digit, share) in metrics.majority_labels(truth, result.labels).items():
    print(f"cluster {cluster:2} is {share:.0%} the digit {digit}")
print(f"purity {metrics.purity(truth, result.labels):.3f}")
plot.save(plot.center_images(X, result), "digit-centers.png")
