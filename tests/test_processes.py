"""Forks, threads, quotas, signals and failing memory."""

import os
import platform
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import fastkm
from fastkm._base import machine

from .oracles import assert_same_bits, clustered

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and /proc")
posix = pytest.mark.skipif(os.name != "posix", reason="uses fork or alarms")
PRELUDE = """
import os, signal, numpy as np, fastkm
X = np.random.default_rng(0).random((20_000, 70), np.float32)
def status(field):
    return 1024 * int(open("/proc/self/status").read().split(field + ":")[1].split()[0])
"""


def output(code, before="", prefix=(), **environment):
    command = [*prefix, sys.executable, "-c", before + PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@posix
def test_fit_fork_fit():
    first, *others = output("""
        fit = lambda: print(fastkm.fit(X, 20, n_threads=2).inertia, flush=True)
        fit()
        if os.fork() == 0:
            signal.alarm(60)
            fit()
            os._exit(0)
        os.wait()
        fit()
    """)
    assert others == [first, first]


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_limits(tmp_path, monkeypatch, files, cpus):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files["proc/self/cgroup"] = "3:cpu,cpuacct:/docker/x\n0::/a/b\n"
    files["sys/fs/cgroup/a/memory.max"] = "1000000000"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_ROOT", tmp_path)
    monkeypatch.setattr("fastkm._engine._core.default_threads", lambda: 64)
    assert fastkm.info()["threads"] == cpus
    if os.name == "posix":
        assert machine.memory_budget(None, 10**7, 100) == 480_000_000


@linux
def test_openmp_limits_are_obeyed():
    count = "fastkm.fit(X, 20); print(len(os.listdir('/proc/self/task')))"
    assert output(count, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1") == ["1"]
    with threadpool_limits(1):
        assert fastkm.info()["threads"] == 1


def test_many_python_threads_and_many_engine_threads():
    X = clustered(np.random.default_rng(0), 20_000, 70)
    before, expected = fastkm.info(), fastkm.fit(X, 100)
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(lambda threads: fastkm.fit(X, 100, n_threads=threads), [2] * 8):
            assert_same_bits(result, expected)
        for labels in pool.map(expected.predict, [X] * 8):
            np.testing.assert_array_equal(labels, expected.labels)
    many = fastkm.fit(X, 100, init=expected.centers, max_iter=0, n_threads=400)
    assert (many.inertia, fastkm.info()) == (expected.inertia, before)


@pytest.mark.parametrize(
    ("module", "work"),
    [
        ("sklearn", "import sklearn.cluster as c; c.KMeans(2).fit([[0], [1], [2]] * 999)"),
        ("faiss", "import faiss, numpy; faiss.Kmeans(1, 2).train(numpy.arange(500.0)[:, None])"),
        ("torch", "import torch; torch.ones(999, 999).exp().sum()"),
    ],
)
def test_other_openmp_runtimes(module, work):
    if not find_spec(module):
        pytest.skip(f"{module} is not installed")
    fit = "print(fastkm.fit(X, 20).inertia)"
    assert output(f"{fit}; {work}; {fit}") == 2 * output(fit, before=work)


@posix
@pytest.mark.parametrize(
    "call",
    [
        "fastkm.kmeans_plusplus(big, 100_000)",
        "fastkm.fit(big, 100_000, init='first')",
        "fastkm.metrics.silhouette(big, np.arange(len(big)) % 2)",
    ],
)
def test_ctrl_c(call):
    """Each call would take minutes; the second alarm kills a process that ignored the first."""
    words = output(f"""
        big = np.random.default_rng(0).integers(0, 256, (2_000_000, 64), np.uint8)
        expected = fastkm.fit(X, 5).inertia
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.7)
        signal.alarm(20)
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted", fastkm.fit(X, 5).inertia == expected)
    """)
    assert words == ["interrupted", "True"]


@linux
def test_a_thousand_fits_leave_memory_flat():
    (growth,) = output("""
        def fail(step):
            raise KeyError
        def fits(count):
            for i in range(count):
                rows = X[:1500, : 3 if i % 2 else 70]
                callback = None if i % 3 else fail
                try:
                    fastkm.fit(rows, 8, max_iter=3, callback=callback).predict(rows)
                except KeyError:
                    pass
            return status("VmRSS")
        before = fits(100)
        print(fits(1000) - before)
    """)
    assert int(growth) < 2e6


@linux
def test_any_allocation_may_fail():
    outcomes = output(
        """
        import resource
        def work():
            labels = fastkm.fit(X, 300, max_iter=2).labels
            score = fastkm.metrics.silhouette(X, labels, sample_size=50)
            return score, fastkm.fit(X[:, :2], 9).inertia
        expected = work()
        for spare in range(1 << 18, 48 << 20, 1 << 20):
            resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + spare, -1))
            try:
                outcome = work() == expected
            except MemoryError:
                outcome = "MemoryError"
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            print(outcome)
    """,
        MALLOC_MMAP_THRESHOLD_="65536",
        MALLOC_ARENA_MAX="1",
    )
    assert set(outcomes) == {"MemoryError", "True"}


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu"
)
@pytest.mark.parametrize(("cpu", "isa"), [("Nehalem", "generic"), ("Haswell", "avx2")])
def test_an_old_cpu(cpu, isa):
    code = "print(fastkm._engine.isa(), fastkm.fit(X[:300], 5).inertia)"
    emulated = output(code, prefix=["qemu-x86_64", "-cpu", cpu], OPENBLAS_CORETYPE=cpu)
    assert emulated == [isa, output(code)[1]]


@linux
def test_a_mapped_file_under_a_cap_on_memory(tmp_path):
    X = np.random.default_rng(0).random((1_500_000, 128), np.float32).astype(np.float16)
    np.save(tmp_path / "X.npy", X)
    code = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_DATA, (status("VmData") + 120_000_000, -1))
        X = np.load(r"{tmp_path / "X.npy"}", mmap_mode="r")
        print(fastkm.fit(X, 20, max_iter=3, n_threads=2).inertia)
    """
    assert output(code) == [str(fastkm.fit(X, 20, max_iter=3).inertia)]
