"""Files of sparse rows, which stay sparse: libsvm, and SciPy's .npz."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._base.extras import needs
from .._base.inputs import as_sparse
from ._table import Cells, Table, decoding, objects

_WRITTEN_COLUMNS = 1000  # with more, a labelled copy would be nearly all zeros


class _Columns(Sequence[Cells]):
    """A column is made dense only when it is asked for."""

    def __init__(self, leading: list[Cells], rows: Any) -> None:
        self.leading, self.rows = leading, rows

    @cached_property
    def _by_columns(self) -> Any:
        return self.rows.tocsc()

    def __len__(self) -> int:
        return len(self.leading) + int(self.rows.shape[1])

    def __getitem__(self, index: Any) -> Cells:
        place = range(len(self))[index] - len(self.leading)
        return self.leading[index] if place < 0 else self._by_columns[:, [place]].toarray()[:, 0]


@dataclass(eq=False, repr=False, kw_only=True)
class SparseTable(Table):
    columns: _Columns

    def __len__(self) -> int:
        return int(self.columns.rows.shape[0])

    def features(self, indices: list[int]) -> Any:
        """Those columns, as a CSR array."""
        from scipy.sparse import csr_array, hstack

        leading, rows = self.columns.leading, self.columns.rows
        if indices == list(range(len(leading), len(self.columns))):
            return rows
        given = [cells if i in indices else [0] * len(self) for i, cells in enumerate(leading)]
        return hstack([*(csr_array([cells]).T for cells in given), rows], "csr")[:, indices]

    def saved_columns(self, typed: bool) -> Sequence[Cells]:
        return self.columns if len(self.columns) <= _WRITTEN_COLUMNS else self.columns.leading

    def covering(self, names: Iterable[str]) -> SparseTable:
        """A libsvm file does not say how wide it is: the features that it lacks are zeros."""
        numbers = [int(name[8:]) for name in names if re.fullmatch(r"feature \d{1,8}", name)]
        if not numbers or not self.columns.leading:
            return self
        rows, first = self.columns.rows, int(self.titles[1][8:])
        arrays, end = (rows.data, rows.indices + first, rows.indptr), first + rows.shape[1]
        return _libsvm_table(self.columns.leading[0], *arrays, 0, max(end, max(numbers) + 1))


def sparse_table(rows: Any, titles: Sequence[str] = ()) -> SparseTable:
    return SparseTable(columns=_Columns([], rows), titles=titles)


def _libsvm_table(
    classes: Cells, values: Any, numbers: Any, starts: Any, first: int, end: int
) -> SparseTable:
    from scipy.sparse import csr_array

    rows = csr_array((values, numbers - first, starts), (len(classes), end - first))
    as_sparse(rows, "the file")  # refuses its shape before each column gets a name
    titles = ["label", *(f"feature {i}" for i in range(first, end))]
    return SparseTable(columns=_Columns([classes], rows), titles=titles, declared={0: "the class"})


def read_libsvm(text: bytes) -> Table:
    with needs("sklearn"):
        from sklearn.datasets import load_svmlight_file

    several = bool(re.search(rb"^[^\s#]*,", text, re.MULTILINE))
    with decoding("libsvm"):
        rows, labels = load_svmlight_file(io.BytesIO(text), zero_based=True, multilabel=several)
    first = int(rows.indices.min(initial=1) > 0)  # most files count from 1
    classes = objects(map(list, labels)) if several else labels
    return _libsvm_table(classes, rows.data, rows.indices, rows.indptr, first, rows.shape[1])


def read_sparse_npz(content: bytes) -> Table:
    with needs("sklearn"):
        from scipy.sparse import load_npz

    with decoding("sparse .npz"):
        rows = load_npz(io.BytesIO(content))
        if hasattr(rows, "check_format"):  # SciPy's own code trusts the indices
            rows.check_format()
    return sparse_table(as_sparse(rows, "the file").csr())
