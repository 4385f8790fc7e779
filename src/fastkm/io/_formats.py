"""Tells a file's format from its content, and hands it to that format's reader."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._base.extras import needs
from .._base.text import listing, option
from ._sparse import read_libsvm, read_sparse_npz
from ._table import Options, Table, check_size, decoding, table_of_array
from .idx import is_idx, parse_idx

_CHUNK_BYTES = 1 << 24
_NPY = b"\x93NUMPY"
_PACKINGS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}
_NOT_READ = {
    "an old Excel (.xls) or a password-protected workbook": rb"\xd0\xcf\x11\xe0",
    "an OpenDocument file (.ods)": rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis",
    "an Arrow or Feather file": rb"ARROW1|FEA1|\xff\xff\xff\xff.{4}\x10\x00",
    "an ORC file": rb"ORC[^\w ,;|\t\r]",
    "an Avro file": rb"Obj\x01",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "an SQLite database": rb"SQLite format 3",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an R data file": rb"RDX\d\n|X\n\x00\x00\x00[\x02\x03]",
    "an SPSS file": rb"\$FL[23]",
    "a Stata file": rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\x00",
    "a SAS file": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "a safetensors file": rb'.{4}\x00{4}\{"',
    "a Matrix Market file": rb"%%MatrixMarket",
    "a binary word2vec file": rb"\d+ \d+\n\S+ [^\n]{0,400}?[\x00-\x08\x0e-\x1f]",
    "a PDF file": rb"%PDF-",
    "an HTML or XML page": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP|II\*\x00|MM\x00\*",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
    "a 7z, RAR or tar archive": rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \x00]",
    "a Git LFS pointer in place of the data": rb"version https://git-lfs",
}
_ZIP_PARTS = {
    "an Excel binary workbook (.xlsb)": "xl/workbook.bin",
    "a Word document": "word/document.xml",
    "a Numbers document": "Index/Document.iwa",
    "a PyTorch file": "/data.pkl",
}
_ARFF = re.compile(rb"(?:\s*+%.*+)*+\s*+@relation\s", re.IGNORECASE)
_JSON = re.compile(rb'\s*+(\[\s*+)?\{\s*+["}]|\s*+\[\s*+\[|\s*+\[[-+\d\s.,eE]*+\]\s*+(\[|$)')
_LIBSVM = re.compile(rb"(?:#.*+\n)*+(?:[-+\d.eE]++[ \t]*+\r?\n)*+[-+\d.,eE]++(?: qid:\d++)?+")
_LIBSVM_PAIRS = re.compile(rb"(?:[ \t]++(?:0|[1-9]\d*+):[-+\d.eE]++)++[ \t]*+(?:[#\r\n]|$)")


def _drained(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        check_size(content.tell() + len(chunk))
        content.write(chunk)
    return content.getvalue()


def _content(path: str | os.PathLike[str]) -> bytes:
    if path == "-":
        content = _drained(sys.stdin.buffer)
    elif os.path.isfile(path):
        check_size(os.path.getsize(path))
        content = Path(path).read_bytes()
    else:
        with open(path, "rb") as stream:
            content = _drained(stream)
    for kind, (signature, unpack) in _PACKINGS.items():
        if re.match(signature, content):
            with decoding(kind):
                return _drained(unpack(io.BytesIO(content)))
    return content


def _refusal(kind: str) -> ValueError:
    return ValueError(f"this is {kind}, which fastkm does not read; use CSV, Parquet, xlsx or .npy")


def _read_archive(content: bytes, options: Options) -> Table:
    with decoding("xlsx, .npz or zip"):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    names = [member.filename for member in members]
    for kind, part in _ZIP_PARTS.items():
        if any(name.endswith(part) for name in names):
            raise _refusal(kind)
    is_workbook = any(name.startswith("xl/") for name in names)
    if not is_workbook and not all(name.endswith(".npy") for name in names):
        raise ValueError(f"this is a zip archive of {listing(names)}; unpack it")
    check_size(sum(member.file_size for member in members))
    if is_workbook:
        with needs("tables"):
            from ._workbook import read_workbook

            return read_workbook(content, options)
    if {"format.npy", "shape.npy"} <= set(names):
        return read_sparse_npz(content)
    with decoding(".npz"), np.load(io.BytesIO(content)) as archive:
        keys = list(archive)
        array = archive[keys[0]] if len(keys) == 1 else None
    if array is None:
        raise ValueError(f"it holds several arrays, {listing(keys)}; save the one to cluster alone")
    return table_of_array(array)


def _as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8, and the encoding in which to write it back."""
    from charset_normalizer import from_bytes

    if not encoding:
        matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
        match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
        if match is None or "\0" in str(match):
            raise ValueError(f"this is no table, or its text needs {option('encoding')}")
        encoding = "utf_8_sig" if match.bom and match.encoding == "utf_8" else match.encoding
    if encoding == "utf_8":
        return content, encoding
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except LookupError:
        raise ValueError(f"there is no encoding named {encoding!r}") from None
    except UnicodeError:
        raise ValueError(f"this is not text in {encoding}; check {option('encoding')}") from None


def _read_text(text: bytes, encoding: str, options: Options) -> Table:
    from . import _delimited, _json, _typed

    if options.sep is None:
        if _ARFF.match(text):
            return _typed.read_arff(text)
        if _JSON.match(text):
            return _json.read_json(text)
        if (label := _LIBSVM.match(text)) and _LIBSVM_PAIRS.match(text, label.end()):
            return read_libsvm(text)
    return _delimited.read_delimited(text, encoding, options)


def read_table(path: str | os.PathLike[str], options: Options) -> Table:
    """A path of "-" is standard input."""
    if os.path.isfile(path):
        with open(path, "rb") as file:
            is_array = file.read(len(_NPY)) == _NPY
        if is_array:
            with decoding(".npy"):
                array = np.lib.format.open_memmap(path, mode="r")
            return table_of_array(array)
    content = _content(path)
    if content.startswith(_NPY):
        with decoding(".npy"):
            array = np.load(io.BytesIO(content))
        return table_of_array(array)
    if is_idx(content):
        return table_of_array(parse_idx(content))
    for kind, signature in _NOT_READ.items():
        if re.match(signature, content, re.DOTALL):
            raise _refusal(kind)
    if content.startswith(b"PK\x03\x04"):
        return _read_archive(content, options)
    with needs("tables"):
        from ._typed import read_parquet

        if re.match(rb"PAR1[^\w ,;|\t\r\n]", content):
            return read_parquet(content)
        return _read_text(*_as_utf8(content, options.encoding), options)
