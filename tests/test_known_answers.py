"""Published and independently computed results on real data."""

import numpy as np
import pytest
from sklearn.cluster import KMeans

import fastkm

EMBEDDING_START = [2732, 10799, 9845, 19648, 13123, 9225, 14116, 14935, 15430, 15832]


def csv(path):
    return np.loadtxt(path, delimiter=",")


@pytest.mark.parametrize("fit", [fastkm.fit, fastkm.reference.fit])
def test_two_columns(data, fit):
    folder = data / "uw_cse160"
    X = csv(folder / "data_2d.csv")[:, 1:]
    result = fit(X, 2, init=csv(folder / "2d_init_centroids.csv"), tol=0)
    assert result.n_iter == 7
    assert result.inertia == pytest.approx(348.965511748, abs=1e-9)
    np.testing.assert_allclose(result.centers, csv(folder / "2d_final_centroids.csv"), rtol=1e-13)


def test_digits_with_an_empty_cluster(data):
    folder = data / "uw_cse160"
    X, init = csv(folder / "mnist.csv")[:, 1:], csv(folder / "mnist_init_centroids.csv")
    dropped = fastkm.fit(X, 10, init=init, tol=0, empty="drop")
    assert (dropped.n_iter, len(dropped.centers)) == (18, 9)
    published = csv(folder / "mnist_final_centroids.csv")
    np.testing.assert_allclose(dropped.centers, published, rtol=1e-12)
    assert fastkm.fit(X, 10, init=init, tol=0, empty="keep").n_iter == 15


def test_three_published_centres(data):
    X, init = csv(data / "bu_cs506/ex7data2.csv"), [[3, 3], [6, 2], [8, 5]]
    assert fastkm.assign(X[:3], init)[0].tolist() == [0, 2, 1]
    published = [[1.95399466, 5.02557006], [3.04367119, 1.01541041], [6.03366736, 3.00052511]]
    np.testing.assert_allclose(fastkm.fit(X, 3, init=init, tol=0).centers, published, atol=1e-8)


def test_digit_embedding(data):
    X = csv(data / "purdue_cs573/digits-embedding.csv")[:, 2:]
    result = fastkm.fit(X, 10, init=X[EMBEDDING_START], tol=0)
    assert result.n_iter == 46
    assert result.inertia == pytest.approx(1433531.469412, abs=1e-6)


def test_scikit_learn_takes_the_same_steps(digits):
    X = digits / 255
    theirs = KMeans(10, init=X[:10], n_init=1, tol=0).fit(X)
    ours = fastkm.fit(X, 10, init="first", tol=0)
    assert ours.n_iter == theirs.n_iter_
    np.testing.assert_array_equal(ours.labels, theirs.labels_)
