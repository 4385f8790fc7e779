"""Numbers as people write them: "$3,900.00 ", "1.234,5", "(12)", "45%"."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

MISSING = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "–", "?", "."])

_DRESS = re.compile(r"[A-Z]{0,2}\$|[€£¥₹₩₽%]|\b(?:USD|EUR|GBP|CHF)\b")
_PLAIN = r"[+-]?(?:\d+{0}?\d*|{0}\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:{1}\d{{2}})*(?:{1}\d{{3}})+(?:{0}\d*)?"
_STYLES = {
    mark: re.compile(
        f"{_PLAIN}|{_GROUPED}".format(f"[{mark}]", f"[{other} '\u2019]"), re.IGNORECASE
    )
    for mark, other in (".,", ",.")
}
MARKS = tuple(_STYLES)


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark with which it is a number."""
    bare = " ".join(_DRESS.sub("", cell).replace("\u2212", "-").split()).lstrip("'")
    if bare == "-" != cell.strip():  # accounting's "$ -"
        bare = "0"
    elif bare.startswith("(") and bare.endswith(")"):
        bare = "-" + bare[1:-1].strip()
    elif bare.endswith("-") and bare[:1].isdigit():
        bare = "-" + bare[:-1]
    bare = bare.replace("- ", "-", 1)
    if len(bare) > 400:  # longer than any float64; spares the patterns a slow search
        return {}
    return {
        mark: float(re.sub(rf"[^\w+{mark}-]", "", bare).replace(",", "."))
        for mark, style in _STYLES.items()
        if style.fullmatch(bare)
    }


def is_number(cell: str) -> bool:
    return bool(readings(cell))


def is_plain(cell: str) -> bool:
    """Whether a float64 keeps all that the cell says."""
    return bool(re.fullmatch(r"\s*-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][+-]?\d+)?\s*", cell))


def decimal_mark(cells: Iterable[dict[str, float]]) -> str | None:
    """The mark that most of the telling cells need, if any tells."""
    votes = [next(iter(cell)) for cell in cells if len(cell) == 1]
    return max(MARKS, key=votes.count) if votes else None


def is_ambiguous(cell: dict[str, float]) -> bool:
    return len(set(cell.values())) > 1


def value(cell: dict[str, float], mark: str | None) -> float:
    return cell.get(mark or ".", math.nan)
