"""Numbers as people write them: "$3,900.00 ", "1.234,5", "(12)", "45%"."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

_ERRORS = "#n/a", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"  # of spreadsheets
_WORDS = "na", "n/a", "n.a.", "n.d.", "<na>", "nan", "nat", "null", "none", "missing", "\\n"
MISSING = frozenset(["", "-", "--", "–", "—", "?", ".", "..", "...", "…", ":", *_WORDS, *_ERRORS])
# A float64 keeps all that such a cell says.
PLAIN = re.compile(r"\s*-?((0|[1-9]\d{0,14})([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?\s*", re.ASCII)

_DRESS = re.compile(r"[A-Z]{0,2}\$|[€£¥₹₩₽%]|\b(?:USD|EUR|GBP|CHF)\b")
_PLAIN = r"[+-]?(?:\d+{0}?\d*|{0}\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:{1}\d{{2}})*(?:{1}\d{{3}})+(?:{0}\d*)?"
_STYLES = {
    mark: re.compile(
        f"{_PLAIN}|{_GROUPED}".format(f"[{mark}]", f"[{other} '\u2019]"), re.IGNORECASE
    )
    for mark, other in (".,", ",.")
}
_FLAGGED = re.compile(
    r"[<>≤≥~]=? ?-?\d[\d.,]*|-?\d[\d.,]*( ?[*†‡+]+| ?[(\[]\w{1,3}[)\]]| [^\W\d]{1,3})"
    r"|-?\d+[.,]\d+[^\W\d]{1,3}"
)
MARKS = tuple(_STYLES)


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark with which it is a number."""
    if len(cell) > 400:  # longer than any float64; spares the patterns a slow search
        return {}
    bare = " ".join(_DRESS.sub("", cell).replace("\u2212", "-").split()).lstrip("'")
    if bare == "-" != cell.strip():  # accounting's "$ -"
        bare = "0"
    elif bare.startswith("(") and bare.endswith(")"):
        bare = "-" + bare[1:-1].strip()
    elif bare.endswith("-") and bare[:1].isdigit():
        bare = "-" + bare[:-1]
    bare = bare.replace("- ", "-", 1)
    return {
        mark: float(re.sub(rf"[^\w+{mark}-]", "", bare).replace(",", "."))
        for mark, style in _STYLES.items()
        if style.fullmatch(bare)
    }


def is_number(cell: str) -> bool:
    return bool(PLAIN.fullmatch(cell) or readings(cell))


def is_flagged(cell: str) -> bool:
    """A number with a flag, a bound or a short unit: "1.5 e", "<0.1", "3*", "12 kg"."""
    return bool(_FLAGGED.fullmatch(cell.strip()))


def decimal_mark(cells: Iterable[dict[str, float]]) -> str | None:
    """The mark that nearly all the telling cells need, if there is one."""
    votes = [next(iter(cell)) for cell in cells if len(cell) == 1]
    return next((mark for mark in MARKS if votes.count(mark) > 0.9 * len(votes)), None)


def is_ambiguous(cell: dict[str, float]) -> bool:
    return len(set(cell.values())) > 1


def value(cell: dict[str, float], mark: str | None) -> float:
    return cell.get(mark or ".", math.nan)
