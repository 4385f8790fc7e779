"""The benchmark workloads. Each is built once and cached as a .npy file."""

import base64
import gzip
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pooch
from numpy.typing import NDArray

from fastkm.io import read_idx

Array = NDArray[Any]

MNIST_MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
# Of the bytes after gunzip, since mirrors compress differently.
MNIST_MD5 = {
    "train-images-idx3-ubyte.gz": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte.gz": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte.gz": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte.gz": "27ae3e4e09519cfbb04c329615203637",
}
GCIDE = Path("/usr/share/dictd/gcide.dict.dz")
TOKEN_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TOKEN_TENSOR = "embeddings.word_embeddings.weight"


def cache_folder() -> Path:
    folder = Path(os.environ.get("FASTKM_CACHE") or pooch.os_cache("fastkm"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def data_folder() -> Path:
    if not os.environ.get("FASTKM_DATA"):
        raise SystemExit("this suite needs FASTKM_DATA; docs/contributing.md lists its files")
    return Path(os.environ["FASTKM_DATA"])


def _check(path: Path, name: str) -> None:
    try:
        digest = hashlib.md5(gzip.decompress(path.read_bytes())).hexdigest()
    except (gzip.BadGzipFile, EOFError) as error:
        raise ValueError(f"{name} is damaged: {error}") from error
    if digest != MNIST_MD5[name]:
        raise ValueError(f"{name} is not the MNIST file: its MD5 is {digest}")


def mnist_file(name: str, mirror: str = MNIST_MIRROR) -> Path:
    """From FASTKM_DATA, or else downloaded. Only a file that passes its check is cached."""
    if folder := os.environ.get("FASTKM_DATA"):
        return Path(folder, "mnist", name)

    def download(url: str, temporary: str, registry: None) -> None:
        pooch.HTTPDownloader()(url, temporary, registry)
        _check(Path(temporary), name)

    return Path(pooch.retrieve(mirror + name, None, name, cache_folder(), downloader=download))


def mnist_bytes(kind: str = "images-idx3") -> Array:
    parts = [read_idx(mnist_file(f"{part}-{kind}-ubyte.gz")) for part in ("train", "t10k")]
    return np.concatenate(parts)


def _principal_components(name: str, count: int) -> Array:
    centred = load(name) - load(name).mean(axis=0, dtype=np.float64)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    return np.asarray(centred @ axes[:, :count], np.float32)


def _embeddings(model: str, tensor: str, count: int = 100_000) -> Array:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(model, "model.safetensors"), "numpy") as weights:
        return np.array(weights.get_tensor(tensor)[:count])


def _pixels(photo: str) -> Array:
    from skimage import data

    return np.asarray(getattr(data, photo)().reshape(-1, 3), np.float32)


def _patches() -> Array:
    """Random 28 x 28 windows of seven photos, in grey."""
    from skimage import data

    rng, found = np.random.default_rng(0), []
    for photo in ("astronaut", "brick", "camera", "chelsea", "coffee", "grass", "rocket"):
        grey = np.atleast_3d(getattr(data, photo)()).mean(axis=2) / 255
        windows = np.lib.stride_tricks.sliding_window_view(grey, (28, 28))
        found.append(windows[tuple(rng.integers(windows.shape[:2], size=(10_000, 2)).T)])
    return rng.permutation(np.concatenate(found, dtype=np.float32).reshape(-1, 784))


def windows(digits: Array, count: int) -> Array:
    """Random 8 x 16 windows of the digits, from rows 4 to 16 and columns 4 to 8."""
    every = np.lib.stride_tricks.sliding_window_view(digits.reshape(-1, 28, 28), (8, 16), (1, 2))
    places = np.random.default_rng(0).integers([0, 4, 4], [len(digits), 17, 9], (count, 3))
    return np.asarray(every[tuple(places.T)].reshape(-1, 128))


def _geo() -> Array:
    rng = np.random.default_rng(0)
    centers = rng.uniform(-100, 100, (100, 2))
    return centers[rng.integers(100, size=1_000_000)] + rng.normal(0, 5, (1_000_000, 2))


BUILDERS: dict[str, Callable[[], Array]] = {
    "mnist": lambda: mnist_bytes() / np.float32(255),
    "mnist-uint8": mnist_bytes,
    "pca50": lambda: _principal_components("mnist", 50),
    "pca16": lambda: _principal_components("mnist", 16),
    "tokens": lambda: _embeddings(TOKEN_MODEL, TOKEN_TENSOR),
    "all-tokens": lambda: _embeddings(TOKEN_MODEL, TOKEN_TENSOR, 250_000),
    "pixels": lambda: _pixels("retina"),
    "patches": _patches,
    "gpt2": lambda: _embeddings("distilbert/distilgpt2", "transformer.wte.weight"),
    "gpt2-50": lambda: _principal_components("gpt2", 50),
    "patches-16": lambda: _principal_components("patches", 16),
    "hubble": lambda: _pixels("hubble_deep_field"),
    "gpt2-2": lambda: np.asarray(_principal_components("gpt2", 2), np.float64),
    "windows": lambda: windows(load("mnist"), 10**6),
    "geo": _geo,
}


def load(name: str) -> Array:
    path = cache_folder() / f"{name}.npy"
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}.npy")
        np.save(partial, BUILDERS[name]())
        partial.replace(path)
    return np.asarray(np.load(path))


def twentieth(X: Array) -> Array:
    return X[: len(X) // 20]


def random_start(X: Array, k: int) -> Array:
    return X[np.random.default_rng(0).choice(len(X), k, replace=False)]


def dictionary() -> str:
    if not GCIDE.exists():
        raise SystemExit(f"this needs {GCIDE}, from Debian's dict-gcide")
    return gzip.decompress(GCIDE.read_bytes()).decode("latin-1")


def _entries() -> list[str]:
    """The index has each one's offset and length, in base 64."""

    def number(digits: str) -> int:
        return int.from_bytes(base64.b64decode(digits.rjust(8, "A")))

    text, lines = dictionary(), GCIDE.with_name("gcide.index").read_text("latin-1").splitlines()
    places = {tuple(map(number, line.split("\t")[1:])) for line in lines if line[:3] != "00-"}
    return [text[start : start + length] for start, length in sorted(places)]


def gcide() -> Any:
    """TF-IDF of the dictionary's entries, as a CSR matrix."""
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfVectorizer

    path = cache_folder() / "gcide.npz"
    if not path.exists():
        vectorizer = TfidfVectorizer(min_df=2, stop_words="english", sublinear_tf=True)
        partial = path.with_suffix(f".{os.getpid()}.npz")
        sparse.save_npz(partial, vectorizer.fit_transform(_entries()), compressed=False)
        partial.replace(path)
    return sparse.load_npz(path)
