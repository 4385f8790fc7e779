"""A Dask array gives the in-memory result, on two worker processes on loopback."""

import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import fastkm
import fastkm._shards.dask.rows

from .oracles import clustered

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:Sending large graph")
X = clustered(np.random.default_rng(0), 3000, 6, np.float32)
UNEVEN = (1000, 0, 1, 1299, 700), (2, 4)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


def assert_same(found, expected):
    assert isinstance(found.labels, da.Array)
    np.testing.assert_array_equal(found.labels.compute(), expected.labels)
    np.testing.assert_array_equal(found.centers, expected.centers)
    np.testing.assert_array_equal(found.sizes, expected.sizes)
    assert (found.n_iter, found.inertia) == (
        expected.n_iter,
        pytest.approx(expected.inertia, 1e-13),
    )


@pytest.mark.parametrize("empty", ["relocate", "drop", "keep"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_same_steps_with_weights_and_empty_clusters(client, empty, metric):
    weights = np.random.default_rng(1).random(3000) * (np.arange(3000) > 1000)
    options = {"init": X[[0, 0, 1, 1, 2, 3, 4]], "empty": empty, "metric": metric, "max_iter": 12}
    found = fastkm.fit(
        da.from_array(X, UNEVEN), 7, sample_weight=da.from_array(weights, 999), **options
    )
    assert_same(found, fastkm.fit(X, 7, sample_weight=weights, **options))
    np.testing.assert_array_equal(found.predict(da.from_array(X, 700)).compute(), found.labels)


def test_the_default_start_takes_only_a_sample(client, monkeypatch):
    large = da.random.default_rng(0).normal(size=(400_000, 5), chunks=(50_000, 5)).persist()
    shard, copied = fastkm._shards.dask.rows.DaskRows, []
    copy_rows = shard._copy_rows
    monkeypatch.setattr(shard, "_copy_rows", lambda s, i: copied.append(len(i)) or copy_rows(s, i))
    assert_same(fastkm.fit(large, 8), fastkm.fit(large.compute(), 8))
    assert 0 < sum(copied) < 50_000


def test_unknown_sizes_without_a_cluster():
    with dask.config.set(scheduler="threads"):
        array = da.from_array(X, 500)
        assert_same(fastkm.fit(array[array[:, 0] > 0], 4), fastkm.fit(X[X[:, 0] > 0], 4))


def test_an_error_names_the_row(client):
    bad = X.copy()
    bad[2500, 4] = np.nan
    with pytest.raises(ValueError, match="NaN at row 2500, column 4"):
        fastkm.fit(da.from_array(bad, UNEVEN), 3)
    with pytest.raises(ValueError, match="NaN at row 2500, column 4"):
        fastkm.fit(X, 3).predict(da.from_array(bad, UNEVEN)).compute()
    with pytest.raises(ValueError, match="sample_weight has nan at row 2500"):
        fastkm.fit(da.from_array(X, UNEVEN), 3, sample_weight=np.abs(bad[:, 4]))


@pytest.mark.skipif(not os.path.exists("/proc/net/dev"), reason="reads Linux's byte counts")
def test_bytes_per_step_do_not_grow_with_n(client):
    def loopback_bytes():
        with open("/proc/net/dev") as counts:
            return int(counts.read().split("lo:")[1].split()[0])

    def per_step(n, blocks):
        array = da.random.default_rng(0).random((n, 64), chunks=(n // blocks, 64)).persist()
        rows = fastkm._shards.backends.backend_for(array).prepare(array, None, False, None, None)
        centers, marks = rows.take(np.arange(200)), []
        run = rows.start(centers)
        for step in range(7):
            run.step(centers + step / 1000)
            marks.append(loopback_bytes())
        return np.diff(marks).min()

    assert per_step(400_000, 16) < 1.5 * per_step(20_000, 4)


def test_a_lost_worker_changes_nothing(client):
    def kill(step):
        if step.index == 3:
            os.kill(min(client.run(os.getpid).values()), signal.SIGTERM)

    before = set(client.run(os.getpid).values())
    found = fastkm.fit(da.from_array(X, 500), 9, init="first", tol=0, callback=kill)
    assert_same(found, fastkm.fit(X, 9, init="first", tol=0))
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != before
