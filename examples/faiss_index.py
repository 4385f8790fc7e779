"""Build a faiss IVF-PQ index whose lists and codebooks fastkm has trained. It needs faiss-cpu."""

from pathlib import Path

import faiss
import numpy as np

import fastkm
from fastkm.io import read_idx

LISTS, PIECES = 300, 49

images = read_idx(Path(__file__).parent / "data" / "t10k-images-idx3-ubyte.gz")
# In a random order, so that each piece has some pixels of the digit and some of the margin.
pixels = np.random.default_rng(0).permutation(images.reshape(len(images), -1), axis=1)
queries, X = np.split(pixels.astype(np.float32, order="C"), [500])
n, d = X.shape

# Rows of crowded cells weigh more, which evens the lists.
rough = fastkm.fit(X, LISTS, init="tree", max_iter=0)
coarse = fastkm.fit(X, LISTS, sample_weight=rough.sizes[rough.labels])

residuals = (X - coarse.centers[coarse.labels]).astype(np.float32)
books = fastkm.fit_many(residuals.reshape(n, PIECES, -1).swapaxes(0, 1), 256)

lists = faiss.IndexFlatL2(d)
lists.add(coarse.centers.astype(np.float32))
index = faiss.IndexIVFPQ(lists, d, LISTS, PIECES, 8)
codebooks = np.array([book.centers for book in books], np.float32)
faiss.copy_array_to_vector(codebooks.ravel(), index.pq.centroids)
index.is_trained = True
index.precompute_table()
index.add(X)

index.nprobe = 8
found, truth = index.search(queries, 10)[1], fastkm.assign(queries, X, top=10)[0]
print(f"{n:,} vectors of {PIECES} bytes, in lists of {coarse.sizes.min()} to {coarse.sizes.max()}")
print(f"recall at 10: {(found[:, :, None] == truth[:, None]).any(axis=1).mean():.3f}")
