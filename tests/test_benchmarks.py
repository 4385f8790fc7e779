"""The harness is fair, and the MNIST download is checked, against a server on this machine."""

import gzip
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from benchmarks import datasets, harness
from benchmarks.__main__ import main

from .conftest import SHIPPED

NAME = "t10k-labels-idx1-ubyte.gz"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.delenv("FASTKM_DATA", raising=False)
    monkeypatch.setenv("FASTKM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_download_is_checked_and_cached(mirror, tmp_path):
    shutil.copy(SHIPPED / NAME, tmp_path)
    path = datasets.mnist_file(NAME, mirror)
    (tmp_path / NAME).unlink()
    assert datasets.mnist_file(NAME, mirror) == path
    assert path.read_bytes() == (SHIPPED / NAME).read_bytes()


@pytest.mark.parametrize(
    ("content", "cause"), [(gzip.compress(b"other"), "MD5"), (b"<html>", "damaged")]
)
def test_a_wrong_download_is_not_cached(mirror, tmp_path, content, cause):
    (tmp_path / NAME).write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        datasets.mnist_file(NAME, mirror)
    assert not list((tmp_path / "cache").iterdir())


@pytest.mark.parametrize(("seeded", "seconds"), [(False, 2), (True, 4)])
def test_slow_calls_get_an_untimed_warm_up_and_every_run(monkeypatch, seeded, seconds):
    clock, calls, durations = [0], [], iter([1000, 7, 2, 3])

    def call(data, seed):
        calls.append((data, seed))
        clock[0] += next(durations)

    monkeypatch.setattr(harness.time, "perf_counter", lambda: clock[0])
    case = harness.Case("", lambda: "all", {"peer": call}, seeded=seeded, shrink=lambda _: "some")
    assert harness.measure(case, "peer").seconds == seconds
    assert calls == [("some", 0), *(("all", seed * seeded) for seed in range(3))]


@pytest.mark.parametrize(
    ("option", "cause"), [("--keep-peers", "from another"), ("--only=geo", "every case")]
)
def test_only_one_whole_run_is_published(capsys, option, cause):
    with pytest.raises(SystemExit):
        main(["lloyd", "--write", option])
    assert cause in capsys.readouterr().err
