"""The GPU back end: on a CUDA device if there is one, and otherwise under Triton's interpreter."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import fastkm

from .oracles import DTYPES, assert_takes_reference_steps, clustered, deciding_distances

torch = pytest.importorskip("torch")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
pytest.importorskip("triton")
HARD_ROWS = 2000 if DEVICE == "cuda" else 8  # the interpreter is slow

# The interpreter is NumPy, which warns where a GPU would silently overflow.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")
gpu_fit = partial(fastkm.fit, device="cuda")
assert_reference_steps = partial(assert_takes_reference_steps, fit=gpu_fit)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (70, 3, 5), (100, 17, 67), (65, 70, 9)])
def test_the_references_steps(dtype, n, d, k):
    X = clustered(np.random.default_rng(n), n, d, dtype)
    result = assert_reference_steps(X, X[:k], max_iter=5)
    np.testing.assert_array_equal(
        result.centers, fastkm.fit(X, k, init=X[:k], max_iter=5, tol=0).centers
    )


@pytest.mark.parametrize("empty", ["relocate", "drop", "keep"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_weights_and_empty_clusters(empty, metric):
    rng = np.random.default_rng(0)
    X, weights = clustered(rng, 60, 20), rng.lognormal(0, 3, 60) * (rng.random(60) > 0.2)
    options = {"sample_weight": weights, "empty": empty, "metric": metric}
    result = assert_reference_steps(X, X[[0, 0, 1, 2, 2, 3]], **options)
    on_cpu = fastkm.fit(X, 6, init=X[[0, 0, 1, 2, 2, 3]], tol=0, **options)
    # Without a GPU, PyTorch's square root may be one unit off in the last place.
    np.testing.assert_allclose(result.centers, on_cpu.centers, rtol=1e-13 * (metric == "cosine"))


def assert_nearest(X, centers):
    labels = fastkm.assign(X, centers, device="cuda")[0]
    np.testing.assert_array_equal(labels, deciding_distances(X, centers).argmin(axis=1))


@pytest.mark.parametrize(("d", "k"), [(2, 12), (40, 12), (40, 600), (200, 300)])
def test_rows_between_several_centres(d, k):
    rng = np.random.default_rng(d)
    centers, n = rng.normal(size=(k, d)), HARD_ROWS
    centers /= np.linalg.norm(centers, axis=1, keepdims=True)
    rows = []
    for count in range(2, min(d, 4) + 1):  # the point of their span that is as far from each
        corners = centers[rng.random((n, k)).argsort(axis=1)[:, :count]]
        shares = np.linalg.solve(corners @ corners.swapaxes(1, 2), np.ones((n, count, 1)))
        rows.append((shares * corners).sum(axis=1) / shares.sum(axis=1))
    X = np.concatenate(rows)
    assert_nearest(X + rng.normal(size=X.shape) * 10 ** rng.uniform(-18, -2, (len(X), 1)), centers)


@pytest.mark.parametrize("copies", [2, 3])
def test_the_first_of_equal_centres_wins(copies):
    rng = np.random.default_rng(copies)
    centers = rng.normal(size=(150, 3)) * rng.lognormal(size=(150, 1))
    X = rng.normal(size=(HARD_ROWS, 3))
    assert_nearest(X, rng.permutation(np.tile(centers, (copies, 1))))


def test_rows_of_zeros_under_cosine():
    X = np.random.default_rng(0).normal(size=(150, 5)) * (np.arange(150) % 7 > 0)[:, None]
    options = {"init": X[1:5], "metric": "cosine"}
    with pytest.warns(UserWarning, match="22 rows of all zeros") as caught:  # noqa: PT031
        ours, expected = (fastkm.fit(X, 4, device=where, **options) for where in ("cuda", "cpu"))
        labels, distances = fastkm.assign(X, ours.centers, metric="cosine", device="cuda")
    assert len(caught) == 3
    assert ours.labels.tolist() == labels.tolist() == expected.labels.tolist()
    assert ours.sizes.tolist() == expected.sizes.tolist()
    assert ours.inertia == pytest.approx(expected.inertia) == distances.sum()


def test_rows_and_centres_of_every_size():
    rng = np.random.default_rng(0)
    far = rng.normal(size=(2, 40, 2)) * 10 ** rng.uniform(0, 25, (2, 40, 1))
    X = np.concatenate([rng.normal(size=(100, 2)), far[0]])
    assert_nearest(X, np.concatenate([X[:3], far[1]]))
    assert_nearest(X, far[1] * 1e14)


def queued_share(X, centers, monkeypatch):
    from fastkm._shards.gpu import launch

    call, queued = launch.Launch.__call__, []

    def counting(self):
        call(self)
        if self._kernel.__name__ == "screen":
            queued.append(int(self._arguments[-1][0]))

    monkeypatch.setattr(launch.Launch, "__call__", counting)
    assert_nearest(X, centers)
    return queued[0] / len(X)


@pytest.mark.parametrize(("k", "far"), [(10, -1e12), (10, 1e37), (300, 1e12)])
def test_the_screen_settles_most_rows_beside_a_far_centre(k, far, monkeypatch):
    X = clustered(np.random.default_rng(k), 600, 20) + 1e6
    assert queued_share(X[k:], np.vstack([X[:k], np.full(20, far)]), monkeypatch) < 0.1


def test_hard_arithmetic(blobs):
    few = blobs[::15]
    for X in (np.concatenate([few + 1e4, few - 1e4]), few * 1e20, few * 1e-25):
        assert_reference_steps(X.astype(np.float32), X[::20].astype(np.float32))
    outliers = np.concatenate([few, [[1e30, 1e30], [3e60, -1e60]]])
    assert_reference_steps(outliers, np.concatenate([few[::20], [[-1e9, 0], [0, -1e80]]]))
    assert_reference_steps(np.array([[3.0], [1], [0], [0], [3], [1]]), [[1], [2], [6]])
    X = np.random.default_rng(0).integers(0, 3, (80, 4)).astype(np.uint8)
    assert_reference_steps(X, X[:9], max_iter=2)


@pytest.mark.parametrize("init", ["auto", "k-means++", "random", "first"])
def test_tensors_in_and_tensors_out(blobs, init):
    X = torch.tensor(blobs[::9], device=DEVICE).to(torch.bfloat16).T.contiguous().T
    result, expected = gpu_fit(X, 3, init=init), fastkm.fit(X.cpu(), 3, init=init)
    assert result.labels.device == X.device
    assert (
        result.labels.tolist()
        == expected.labels.tolist()
        == result.predict(X, device="cuda").tolist()
    )
    distances = fastkm.assign(X, result.centers, device="cuda")[1]
    assert float(distances.sum()) == pytest.approx(expected.inertia, rel=1e-12)


def test_predict_matches_names_and_scales(blobs):
    frame = pd.DataFrame(blobs[::9] * [1, 50], columns=["a", "b"])
    scaling = fastkm.Scaling.of(frame)
    fitted = fastkm.fit(scaling.apply(frame.to_numpy()), 3)
    model = replace(fitted, columns=("a", "b"), scaling=scaling)
    for rows in (frame[["b", "a"]], torch.tensor(frame.to_numpy(), device=DEVICE)):
        assert model.predict(rows, device=torch.device("cuda")).tolist() == fitted.labels.tolist()


def test_a_callback_owns_its_labels_and_weights_may_have_gradients(blobs):
    X = torch.tensor(blobs[::9], device=DEVICE)
    options = {"init": "first", "sample_weight": torch.ones(100, device=DEVICE, requires_grad=True)}
    result = gpu_fit(X, 5, callback=lambda step: step.labels.zero_().any(), **options)
    np.testing.assert_array_equal(result.centers, fastkm.fit(X.cpu(), 5, **options).centers)


def test_the_start_draws_the_cpus_sample():
    X = clustered(np.random.default_rng(0), 300, 3)
    importance = fastkm._shards.protocol.Importance(5, X[:4], 1.0)
    on_gpu = fastkm._shards.backends.backend_for(X, "cuda").prepare(X, None, False, None, None)
    drawn = [rows.draw(20, importance).indices for rows in (on_gpu, fastkm._fit.prepare(X))]
    np.testing.assert_array_equal(*drawn)


def test_pytorch_may_insist_on_determinism(blobs):
    torch.use_deterministic_algorithms(True)
    try:
        assert_reference_steps(blobs[::15], blobs[::300])
    finally:
        torch.use_deterministic_algorithms(False)


def test_errors(blobs, monkeypatch):
    blobs[100, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 100, column 1"):
        gpu_fit(blobs[:200], 3)

    def exhausted(*arguments, **options):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(torch, "empty", exhausted)
    with pytest.raises(MemoryError, match="too little free memory"):
        gpu_fit(blobs[:50], 3)
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(OSError, match="no CUDA device"):
        gpu_fit(blobs[:50], 3)


@pytest.mark.parametrize("capability", ["86", "90"], ids=["ampere", "hopper"])
def test_the_kernels_compile_and_fit_in_shared_memory(capability, tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    script = os.path.join(os.path.dirname(__file__), "compile_gpu_kernels.py")
    done = subprocess.run(
        [sys.executable, script, capability], env=environment, capture_output=True, text=True
    )
    expected = {"encode_rows", "encode_centers", "screen", "settle", "measure"}
    assert set(done.stdout.split()) == expected, done.stderr
    assert done.returncode == 0, done.stderr
