"""fastkm.KMeans stands in for scikit-learn's."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import cluster
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fastkm import KMeans

from .oracles import deciding_distances

# A random start draws other rows from weighted than from repeated data, as in scikit-learn's own.
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    def failures(estimator):
        results = check_estimator(estimator, on_fail=None)
        return {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}

    ours = failures(KMeans())
    assert {name: error for name, error in ours.items() if name not in EXPECTED_FAILURES} == {}
    assert set(ours) <= set(failures(cluster.KMeans()))


# The tests of scikit-learn's that fail, by their cause. docs/migrating.md lists the differences.
PRIVATE_NAMES = {
    "kmeans_init_auto_with_initial_centroids",
    "n_init_auto",
    "sample_weight_init",
    "sample_weight_zero",
}
WORDING = {
    "kmeans_verbose",
    "kmeans_warns_less_centers_than_unique_points",
    "relocating_with_duplicates",
    "wrong_params",
}
DIFFERENCES = {"warning_n_init_precomputed_centers", "warning_elkan_1_cluster", "score_max_iter"}


def test_scikit_learns_own_tests(tmp_path):
    options = "-q -p sklearn_suite --pyargs sklearn.cluster.tests.test_k_means --tb=no -k"
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    report = subprocess.run(
        [sys.executable, "-m", "pytest", *options.split(), "not minibatch"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
        check=False,
    ).stdout
    failed = set(re.findall(r"(?:FAILED|ERROR) \S*::test_(\w+)", report))
    assert failed <= PRIVATE_NAMES | WORDING | DIFFERENCES
    assert failed >= PRIVATE_NAMES  # so it was our estimator that ran
    assert int(re.search(r"(\d+) passed", report)[1]) > 140


def test_the_same_parameters():
    assert KMeans().get_params() == cluster.KMeans(init="auto").get_params() | {
        "metric": "euclidean"
    }


@pytest.mark.parametrize("options", [{}, {"tol": 0}, {"tol": 1e-1}, {"max_iter": 3}], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_same_results_from_the_same_start(digits, options, weighted):
    X = digits[:4000] / 255
    weights = np.arange(4000) % 4 + 0.5 if weighted else None
    ours, theirs = (
        kind(10, init=X[:10], n_init=1, **options).fit(X, sample_weight=weights)
        for kind in (KMeans, cluster.KMeans)
    )
    assert (ours.n_iter_, ours.labels_.tolist()) == (theirs.n_iter_, theirs.labels_.tolist())
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-12)
    assert ours.score(X, None, weights) == pytest.approx(theirs.score(X, None, weights), rel=1e-12)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), rtol=1e-9)


def test_pipelines_search_pickle_and_frames(blobs):
    frame = pd.DataFrame(blobs, columns=["x", "y"])
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0)).set_output(
        transform="pandas"
    )
    folds = KFold(3, shuffle=True, random_state=0)
    best = (
        GridSearchCV(pipeline, {"kmeans__n_clusters": [2, 3]}, cv=folds).fit(frame).best_estimator_
    )
    assert list(best.transform(frame)) == ["kmeans0", "kmeans1", "kmeans2"]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(best)).predict(frame), best[-1].labels_)
    np.testing.assert_array_equal(clone(best).fit_predict(frame), best[-1].labels_)


def test_predict_follows_centres_that_the_user_sets(blobs):
    model = KMeans(3, random_state=0).fit(blobs.astype(np.float32))
    assert model.cluster_centers_.dtype == np.float32
    model.cluster_centers_ = model.cluster_centers_[::-1]
    np.testing.assert_array_equal(model.predict(blobs), 2 - model.labels_)


def test_a_callable_start(blobs):
    model = KMeans(3, init=lambda X, k, random_state: X[::300]).fit(blobs)
    np.testing.assert_array_equal(model.labels_, np.arange(900) // 300)


def test_duplicates():
    with pytest.warns(ConvergenceWarning, match="only 1 of 2"):
        KMeans(2).fit(np.ones((5, 2)))


def test_float32_labels_are_nearest_to_the_float32_centres():
    X = np.float32(np.random.default_rng(0).normal(size=(2000, 2)) * 0.01 + 1e4)
    model = KMeans(8, random_state=0).fit(X)
    distances = deciding_distances(X, model.cluster_centers_.astype(np.float64))
    assert model.cluster_centers_.dtype == np.float32
    np.testing.assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum(), rel=1e-12)
