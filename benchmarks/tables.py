"""All of MNIST as a 786-column CSV file, from the command's start to its end."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fastkm.summary import affordable_sample

from . import datasets
from .harness import OURS, Case, Results
from .report import time_table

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
        "pandas and scikit-learn": lambda path, _: _run("-c", SCRIPT, path, sample),
    }
    yield Case("`fastkm cluster mnist.csv -k 10 --truth label`", _csv, contenders, runs=2)


def report(results: Results, pictures: Path) -> str:
    return time_table(results)
