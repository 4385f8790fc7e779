"""The model file: an .npz archive of plain arrays, never a pickle. docs/api.md lists its fields."""

from __future__ import annotations

import os
import zipfile
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._base.atomic import replacing
from ._base.elements import to_numpy
from ._scaling import Scaling

FORMAT_VERSION = 1
_VERSION_FIELD = "fastkm_format"
_DAMAGE = (ValueError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


def write_fields(path: str | os.PathLike[str], fields: dict[str, Any]) -> None:
    # Every field is always there, or damage to the archive's index could hide one unnoticed.
    arrays = fields | {
        "labels": to_numpy(fields["labels"]),
        "columns": np.array(fields["columns"] or (), str),
        "scaling": np.array(fields["scaling"] or np.empty((2, 0))),
    }
    with replacing(path) as file:
        np.savez(file, **{_VERSION_FIELD: FORMAT_VERSION}, **arrays)  # type: ignore[arg-type]


def read_fields(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments of a Clustering."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                version = int(_field(archive, _VERSION_FIELD, "i", ()))
                if version <= FORMAT_VERSION:
                    return _checked(archive)
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is not a fastkm model ({error})") from error
    raise ValueError(
        f"{path} has format version {version}, and this fastkm reads up to {FORMAT_VERSION}; "
        "upgrade fastkm"
    )


def _field(archive: Any, name: str, kind: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
    if name not in archive:
        raise ValueError(f"it has no {name}")
    array = np.asarray(archive[name])
    if (
        (array.dtype.kind, array.ndim) != (kind, len(shape))
        or any(size not in (None, found) for size, found in zip(shape, array.shape, strict=True))
        or (kind == "f" and not np.isfinite(array).all())
    ):
        raise ValueError(f"its {name} is malformed")
    return array


def _checked(archive: Any) -> dict[str, Any]:
    centers = _field(archive, "centers", "f", (None, None))
    (k, d), labels = centers.shape, _field(archive, "labels", "i", (None,))
    sizes, metric = _field(archive, "sizes", "i", (k,)), str(_field(archive, "metric", "U", ()))
    if not (centers.size and labels.min(initial=0) >= 0 and labels.max(initial=0) < k):
        raise ValueError("its labels do not fit its centres")
    if metric not in ("euclidean", "cosine"):
        raise ValueError(f"its metric is {metric!r}")
    fields = {
        "centers": centers,
        "labels": labels.astype(np.int32),
        "inertia": float(_field(archive, "inertia", "f", ())),
        "sizes": sizes,
        "n_iter": int(_field(archive, "n_iter", "i", ())),
        "converged": bool(_field(archive, "converged", "b", ())),
        "metric": metric,
    }
    columns, scaling = (
        _field(archive, "columns", "U", (None,)),
        _field(archive, "scaling", "f", (2, None)),
    )
    if {len(columns), scaling.shape[1]} - {0, d}:
        raise ValueError("its columns do not fit its centres")
    return fields | {
        "columns": tuple(columns.tolist()) or None,
        "scaling": Scaling(*scaling) if scaling.size else None,
    }
