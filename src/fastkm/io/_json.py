"""JSON Lines, and a JSON list of records."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._table import Added, Edit, Table, check_size, objects, spliced

_BETWEEN = re.compile(r"[\s,]*")


@dataclass(eq=False, repr=False, kw_only=True)
class JsonTable(Table):
    text: bytes
    ends: list[int]  # of each record's last value, in bytes
    is_list: bool

    def extended(self, suffix: str, added: Added) -> Iterable[bytes] | None:
        if suffix not in (("", ".json") if self.is_list else ("", ".json", ".jsonl", ".ndjson")):
            return None

        def edits() -> Iterator[Edit]:
            for end, values in zip(self.ends, zip(*added.values(), strict=True), strict=True):
                members = json.dumps(dict(zip(added, values, strict=True)))[1:-1]
                yield end, end, b", " * (self.text[end - 1] != ord("{")) + members.encode()

        return spliced(self.text, edits())


def _compact(value: Any) -> Any:
    """A long list of floats as an array, in a quarter of the memory."""
    is_vector = type(value) is list and len(value) > 16 and set(map(type, value)) == {float}
    return np.array(value) if is_vector else value


def _items(text: str, position: int, is_list: bool) -> Iterator[tuple[Any, int]]:
    """Each value from `position` on, and where it ends."""
    decoder, ending = json.JSONDecoder(), re.compile(r"\]\s*\Z" if is_list else r"\Z")
    while not ending.match(text, position := _BETWEEN.match(text, position).end()):  # type: ignore[union-attr]
        try:
            item, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"this JSON file is damaged or cut short ({error})") from None
        yield item, position


def _holds_a_table(values: list[Any]) -> bool:
    """Whether a lone object's values are columns, or one of them is a list of rows."""
    lists = [value for value in values if isinstance(value, list | np.ndarray)]
    has_rows = any(isinstance(item, dict | list) for each in lists for item in each[:1])
    return has_rows or len(lists) == len(values) > 1 or all(type(v) is dict for v in values)


def read_json(content: bytes) -> Table:
    text, opening = content.decode(), re.match(rb"\s*\[(?=\s*[\[{])", content)
    records, ends, done, offset, are_objects = [], [], 0, 0, True
    for item, end in _items(text, opening.end() if opening else 0, bool(opening)):
        are_objects &= isinstance(item, dict)
        record = item if isinstance(item, dict) else {"values": item}
        records.append({key: _compact(value) for key, value in record.items()})
        span = text[done:end].encode()
        ends.append(offset + len(span[:-1].rstrip()))
        done, offset = end, offset + len(span)
        if len(records) % 65536 == 0:
            check_size(len(records) * 100)
    titles = list(dict.fromkeys(key for record in records for key in record))
    if not titles or (len(records) == 1 and _holds_a_table(list(records[0].values()))):
        raise ValueError(
            "this JSON is not a list of records, one for each row; pandas writes those with "
            "orient='records'"
        )
    check_size(8 * len(records) * len(titles), len(titles))
    columns = [objects(record.get(title) for record in records) for title in titles]
    if not are_objects:
        return Table(columns, titles)
    return JsonTable(columns, titles, text=content, ends=ends, is_list=bool(opening))
