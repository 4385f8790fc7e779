"""The one rule for which columns are clustered, where the user does not say.

A column of vectors is the data. Otherwise it is every column of numbers that is no id or code,
and those are told by their names and values together.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.text import listing, option
from ._cells import CODE, glance, read_numbers, read_vectors
from ._table import Table

Features = dict[int, NDArray[Any]]  # by column; vectors have two dimensions

_THING = (
    "(account|acct|card|case|client|cust|customer|doc|document|employee|invoice|member|order"
    "|patient|phone|product|record|respondent|row|sample|serial|store|student|subject|ticket"
    "|transaction|user)"
)
# Whole numbers under these names are codes,
_CODE_NAME = re.compile(
    r"(.* )?(id|uid|uuid|guid|isbn|ean|upc|sku|ssn|phone|\w*code( number)?)"
    r"|(.* )?(zip|postal|zcta|plz|geoid|tract)"
    rf"|(.* )?({_THING}|item|movie) ?(id|no|nr|nbr|num|number|key|#)"
    r"|id .*|.*fips.*|(state|county) ?fp|cluster|unnamed|index level"
)
# and under these if they also look like keys,
_KEY_NAME = re.compile(
    rf"{_THING}|index|idx|obs|seqn?|row ?names?|(.* )?(no|nr|nbr|num|number|key|#)|.*id"
)
# but never under these, such as "lines of code" and "paid".
_QUANTITY = re.compile(
    r".*\b(of|per|count|total|mean|avg)\b.*|.*(pa|ac|hum|flu|qu|[ao]l|lip|\b[bk]|gr|cov|ro)id"
)
_CLASS_NAME = re.compile(r"class|label|target|category")


def _phrase(title: str) -> str:
    """Lower-case words without digits: "CustomerID2" and "customer_id" are "customer id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", title)
    return " ".join(re.findall(r"[^\W\d_]+|#", spaced)).casefold() or title.strip()


def _look_like_keys(values: NDArray[Any]) -> bool:
    """Distinct, and either counted off or all of one length."""
    low, high = float(values.min()), float(values.max())
    is_even = high - low < 10 * len(values) or (
        low >= 1000 and len(f"{low:.0f}") == len(f"{high:.0f}")
    )
    is_rising = bool((values[1:] > values[:-1]).all())
    return low >= 0 and (is_rising or (is_even and len(np.unique(values)) > 0.9 * len(values)))


def _is_code(table: Table, index: int, values: NDArray[Any], has_words: bool) -> bool:
    def are_whole() -> bool:
        return values.dtype.kind != "f" or not (values % 1 > 0).any()

    if not table.titles:  # only a first column that counts the rows can be told
        is_first = index == 0 and len(values) > 2 and len(table.columns) > 1
        return is_first and bool((values[1:] > values[:-1]).all()) and are_whole()
    phrase, before = (
        _phrase(table.titles[i]) if 0 <= i < len(table.titles) else "-" for i in (index, index - 1)
    )
    if (before, phrase) == ("cluster", "distance"):  # as fastkm writes them
        return True
    if _QUANTITY.fullmatch(phrase):
        return False
    # An index of pandas' or R's has no name, and stands before the columns that have.
    is_index = not phrase and any(map(str.strip, table.titles[index:]))
    if _CODE_NAME.fullmatch(phrase) or is_index or table.names[index] == "level_0":
        return are_whole()
    if not (_KEY_NAME.fullmatch(phrase) and are_whole()):
        return False
    return has_words or _look_like_keys(values[values == values])


def named_features(
    table: Table, indices: list[int], decimal: str | None, notes: list[str]
) -> Features:
    """The columns that the user asked for, whatever their names."""
    chosen: Features = {}
    for index in indices:
        if (vectors := read_vectors(table, index)) is not None:
            chosen[index] = vectors
            continue
        chosen[index], kind, fault = read_numbers(table, index, decimal)
        if fault:
            raise ValueError(fault)
        if kind == CODE and (abs(chosen[index]) >= 2**53).any():
            notes.append(f"rounded to 16 digits: {table.names[index]}")
    return chosen


def _vectors(table: Table, indices: list[int], notes: list[str]) -> Features:
    found = {i: vectors for i in indices if (vectors := read_vectors(table, i)) is not None}
    if len(found) > 1:
        names = listing([table.names[index] for index in found])
        raise ValueError(f"several columns hold vectors: {names}; choose with {option('columns')}")
    if found and (rest := [table.names[index] for index in indices if index not in found]):
        notes.append(
            f"left out beside the vectors: {listing(rest)} ({option('columns')} adds them)"
        )
    return found


def choose_features(
    table: Table, indices: list[int], decimal: str | None, notes: list[str]
) -> Features:
    if chosen := _vectors(table, [i for i in indices if i not in table.declared], notes):
        return chosen
    left_out: dict[str, list[str]] = {}
    for index in indices:
        if not (kind := table.declared.get(index) or glance(table, index, decimal)):
            values, kind, fault = read_numbers(table, index, decimal)
            gaps = np.isnan(values).mean() if values.dtype.kind == "f" else 0
            if not kind and gaps < 1 and _is_code(table, index, values, bool(fault)):
                kind = CODE
            elif not kind and fault:
                raise ValueError(
                    f"{fault}; correct it, or leave the column out with {option('ignore')}"
                )
            elif not kind and gaps <= 0.5:
                chosen[index] = values
                continue
            elif gaps == 1 and not kind and table.names[index] == f"column {index + 1}":
                continue  # a margin
        left_out.setdefault(kind or "mostly empty", []).append(table.names[index])
    for kind, names in left_out.items():
        hint = f" ({option('columns')} keeps it)" * (kind == CODE)
        notes.append(f"left out as {kind}: {listing(names)}{hint}")
    for name in (table.names[index] for index in chosen):
        if _CLASS_NAME.fullmatch(name.casefold()):
            notes.append(f"clustered, though it may be the class: {name} (see {option('truth')})")
    return chosen
