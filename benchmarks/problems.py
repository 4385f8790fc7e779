"""Seeded clustering problems of many kinds, for the `quality` suite and the tests."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from . import datasets
from .datasets import Array


class Problem(NamedTuple):
    k: int
    make: Callable[[Generator], Array]
    truth: Array | None = None  # planted labels that are the optimum

    def rows(self) -> Array:
        return np.ascontiguousarray(self.make(np.random.default_rng(0)))


def planted(n: int, d: int, k: int, spread: float = 0.5, skew: float = 1) -> Problem:
    """Unit noise around centres of σ = `spread`. The largest cluster is `skew` times the least."""
    shares = np.cumsum(np.geomspace(1, skew, k))
    truth = np.searchsorted(shares / shares[-1], (np.arange(n) + 0.5) / n)
    np.random.default_rng(1).shuffle(truth)

    def make(rng: Generator) -> Array:
        X = spread * rng.normal(size=(k, d))[truth] + rng.normal(size=(n, d))
        return X.astype(np.float32) if X.size > 10**7 else X

    return Problem(k, make, truth)


def blobs(rng: Generator, n: int, d: int, count: int, spread: float) -> Array:
    return rng.normal(0, spread, (count, d))[rng.integers(count, size=n)] + rng.normal(size=(n, d))


def zipf(count: int) -> Array:
    shares = 1 / np.arange(1, count + 1)
    return np.asarray(shares / shares.sum())


def _dictionary(documents: int, terms: int, rng: Generator) -> Array:
    from sklearn.feature_extraction.text import TfidfVectorizer

    entries = re.split(r"\n(?=\S)", datasets.dictionary())
    long = [entry for entry in entries if len(entry) > 400]
    chosen = [long[i] for i in rng.choice(len(long), documents, replace=False)]
    vectorizer = TfidfVectorizer(stop_words="english", max_df=0.2, max_features=terms)
    return np.asarray(vectorizer.fit_transform(chosen).toarray(), np.float32)


def _topics(rng: Generator) -> Array:
    """Term counts of short documents on 30 topics."""
    topics = rng.dirichlet(np.full(1000, 0.05), 30)[rng.choice(30, 4000, p=zipf(30))]
    return rng.poisson(30 * (0.4 * topics + 0.6 * zipf(1000))).astype(np.float32)


def _categories(rng: Generator) -> Array:
    counts = (2, 3, 5, 8, 12, 30)
    return np.hstack([np.eye(count)[rng.choice(count, 20_000, p=zipf(count))] for count in counts])


def _baskets(rng: Generator) -> Array:
    tastes = rng.beta(0.3, 4, (15, 200))[rng.choice(15, 15_000, p=zipf(15))]
    return (rng.random(tastes.shape) < tastes).astype(np.float32)


def survey(n: int, questions: int, rng: Generator) -> Array:
    """Answers from 1 to 5, driven by four traits."""
    leanings = rng.normal(size=(n, 4)) @ rng.normal(0, 0.5, (4, questions))
    return np.asarray((3 + leanings + rng.normal(0, 0.8, leanings.shape)).round().clip(1, 5))


def _money(n: int, d: int, rng: Generator) -> Array:
    return np.asarray(np.exp(4 + rng.normal(size=(n, 1)) + rng.normal(0, 0.8, (n, d))).round(2))


def _sentinels(n: int, d: int, share: float, rng: Generator) -> Array:
    return np.where(rng.random((n, d)) < share, -9999, blobs(rng, n, d, 10, 5))


def _duplicates(distinct: int, n: int, d: int, rng: Generator) -> Array:
    return rng.normal(size=(distinct, d))[rng.choice(distinct, n, p=zipf(distinct))]


def _unscaled(rng: Generator) -> Array:
    return np.asarray((blobs(rng, 20_000, 20, 50, 1) + 3) * 10 ** rng.uniform(-1, 4, 20))


def _walks(rng: Generator) -> Array:
    return rng.normal(size=(5000, 250)).cumsum(axis=1)


def _table(name: str, standardize: bool, rng: Generator) -> Array:
    from sklearn import datasets as bundled

    X = np.asarray(getattr(bundled, f"load_{name}")().data)
    return np.asarray(X / X.std(axis=0)) if standardize else X


def _listings(rng: Generator) -> Array:
    import pandas as pd

    table = pd.read_csv(datasets.data_folder() / "airbnb/nyc_listings_2025.csv")
    X = table[["latitude", "longitude", "price"]].dropna()
    return np.asarray(X / X.std())


def _first(name: str, rows: int, rng: Generator) -> Array:
    return datasets.load(name)[:rows]


PLANTED = {
    "planted, 20,000 × 2": planted(20_000, 2, 12, spread=60),
    "planted, 20,000 × 10": planted(20_000, 10, 40, spread=5),
    "planted, 20,000 × 100": planted(20_000, 100, 30, spread=1),
    "planted, 500 × 768": planted(500, 768, 10),
    "planted, 20,000 × 768": planted(20_000, 768, 10),
    "planted, 10,000 × 1,536": planted(10_000, 1536, 20),
    "planted, 2,000 × 2,000": planted(2000, 2000, 10),
    "planted, 100 × 20,000": planted(100, 20_000, 5),
    "planted, 30 × 200,000": planted(30, 200_000, 4),
    "planted, 3,000 × 300": planted(3000, 300, 150, spread=1),
    "faint, 3,000 × 3,000": planted(3000, 3000, 6, spread=0.15),
    "uneven, 30,000 × 3": planted(30_000, 3, 15, spread=80, skew=100),
    "uneven, 30,000 × 50": planted(30_000, 50, 20, spread=3, skew=100),
    "uneven, 5,000 × 1,000": planted(5000, 1000, 12, skew=30),
    "uneven, 300 × 10,000": planted(300, 10_000, 8, skew=10),
}
MADE_UP = {
    "term counts, 4,000 × 1,000": Problem(30, _topics),
    "one-hot, 30,000 × 100": Problem(50, lambda rng: np.eye(100)[rng.integers(0, 100, 30_000)]),
    "six categories, 20,000 × 60": Problem(12, _categories),
    "baskets, 15,000 × 200": Problem(15, _baskets),
    "coin tosses, 10,000 × 24": Problem(16, lambda rng: rng.integers(0, 2, (10_000, 24)) * 1.0),
    "survey, 1,000 × 20": Problem(5, partial(survey, 1000, 20)),
    "survey, 40,000 × 40": Problem(8, partial(survey, 40_000, 40)),
    "money, 100,000 × 1": Problem(7, partial(_money, 100_000, 1)),
    "money, 50,000 × 6": Problem(10, partial(_money, 50_000, 6)),
    "money, 5,000 × 40": Problem(25, partial(_money, 5000, 40)),
    "sentinels, 20,000 × 12": Problem(10, partial(_sentinels, 20_000, 12, 0.02)),
    "sentinels, 20,000 × 50": Problem(30, partial(_sentinels, 20_000, 50, 0.01)),
    "duplicates, 100,000 × 8": Problem(40, partial(_duplicates, 300, 100_000, 8)),
    "duplicates, 10,000 × 200": Problem(20, partial(_duplicates, 60, 10_000, 200)),
    "k near n, 600 × 10": Problem(500, lambda rng: rng.normal(size=(600, 10))),
    "k near n, 1,000 × 200": Problem(400, lambda rng: blobs(rng, 1000, 200, 20, 1)),
    "tiny values, 30,000 × 50": Problem(20, lambda rng: np.exp(-700 * rng.random((30_000, 50)))),
    "heavy tails, 10,000 × 100": Problem(40, lambda rng: rng.standard_t(2, (10_000, 100))),
    "uniform, 70,000 × 2": Problem(10, lambda rng: rng.random((70_000, 2))),
    "uniform, 3,000 × 784": Problem(50, lambda rng: rng.random((3000, 784))),
    "unscaled, 20,000 × 20": Problem(30, _unscaled),
    "random walks, 5,000 × 250": Problem(12, _walks),
}
REAL = {
    "TF-IDF, 7,600 × 2,000": Problem(50, partial(_dictionary, 7600, 2000)),
    "TF-IDF, 1,000 × 5,000": Problem(10, partial(_dictionary, 1000, 5000)),
    "iris": Problem(3, partial(_table, "iris", False)),
    "wine, standardized": Problem(6, partial(_table, "wine", True)),
    "breast cancer": Problem(8, partial(_table, "breast_cancer", False)),
    "diabetes": Problem(12, partial(_table, "diabetes", False)),
    "8 × 8 digits": Problem(10, partial(_table, "digits", False)),
    "listings, standardized": Problem(8, _listings),
    "mnist, 5,000 rows": Problem(20, partial(_first, "mnist", 5000)),
    "tokens, 10,000 rows": Problem(40, partial(_first, "tokens", 10_000)),
    "pca16": Problem(10, partial(_first, "pca16", 70_000)),
}
PROBLEMS = PLANTED | MADE_UP | REAL
