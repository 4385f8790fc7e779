"""MNIST as a 786-column CSV file, and embeddings in Parquet, from a command's start to its end."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fastkm.summary import affordable_sample

from . import datasets
from .harness import OURS, Case, Results
from .report import time_table

PEER = "pandas or pyarrow, and scikit-learn"

# The same work: k = 10, sizes and means, NMI, purity, and some rows' silhouettes against all rows.
SCRIPT = """
import sys, numpy as np, pandas as pd
from sklearn import cluster, metrics
table = pd.read_csv(sys.argv[1])
X, truth = table.iloc[:, 2:].to_numpy(np.float32), table["label"]
model = cluster.KMeans(10, random_state=0).fit(X)
labels, sizes = model.labels_, np.bincount(model.labels_)
rows = np.random.default_rng(0).choice(len(X), int(sys.argv[2]), replace=False)
sums = metrics.pairwise_distances(X[rows], X) @ np.eye(10, dtype=np.float32)[labels]
own = labels[rows, None] == np.arange(10)
a, b = sums[own] / (sizes[labels[rows]] - 1), np.where(own, np.inf, sums / sizes).min(axis=1)
print(model.inertia_, ((b - a) / np.maximum(a, b)).mean(), sizes, model.cluster_centers_[:, :5])
print(metrics.normalized_mutual_info_score(truth, labels), pd.crosstab(truth, labels).max().sum())
"""

# Only the fit, without the scores and the summary that the command gives too.
VECTORS_SCRIPT = """
import sys
from pyarrow import parquet
from sklearn.cluster import KMeans
vectors = parquet.read_table(sys.argv[1], columns=["embedding"])["embedding"].combine_chunks()
X = vectors.flatten().to_numpy().reshape(len(vectors), -1)
print(KMeans(100, random_state=0).fit(X).inertia_)
"""


def _parquet() -> Path:
    import pyarrow as pa
    from pyarrow import parquet

    path = datasets.cache_folder() / "tokens.parquet"
    if not path.exists():
        X = datasets.load("tokens")
        parquet.write_table(pa.table({"id": np.arange(len(X)), "embedding": list(X)}), path)
    return path


def _csv() -> Path:
    path = datasets.cache_folder() / "mnist.csv"
    if not path.exists():
        columns = [np.arange(70_000), datasets.mnist_bytes("labels-idx1"), datasets.mnist_bytes()]
        header = ",".join(["id", "label", *(f"pixel{i}" for i in range(784))])
        np.savetxt(path, np.column_stack(columns), "%d", ",", header=header, comments="")
    return path


def _run(*words: object) -> None:
    subprocess.run([sys.executable, *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def cases() -> Iterator[Case]:
    sample = affordable_sample(datasets.load("mnist-uint8"))
    contenders = {
        OURS: lambda path, _: _run("-m", "fastkm", "cluster", path, "-k", 10, "--truth", "label"),
        PEER: lambda path, _: _run("-c", SCRIPT, path, sample),
    }
    yield Case("`fastkm cluster mnist.csv -k 10 --truth label`", _csv, contenders, runs=2)
    contenders = {
        OURS: lambda path, _: _run("-m", "fastkm", "cluster", path, "-k", 100),
        PEER: lambda path, _: _run("-c", VECTORS_SCRIPT, path),
    }
    yield Case("`fastkm cluster tokens.parquet -k 100`", _parquet, contenders, runs=2)


def report(results: Results, pictures: Path) -> str:
    return time_table(results)
