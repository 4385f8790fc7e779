"""The MNIST download, against a server on this machine."""

import gzip
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from benchmarks import datasets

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
