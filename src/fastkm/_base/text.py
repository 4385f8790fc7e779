"""Plain-text tables, lists, and options as their reader would type them."""

import shlex
from collections.abc import Iterable, Sequence
from contextvars import ContextVar

in_command = ContextVar("in_command", default=False)


def option(name: str, *value: object) -> str:
    """`--header 1` in the command, and `header=1` in Python."""
    if not in_command.get():
        return f"{name}=" + "".join(map(repr, value))
    if value and value[0] is True:
        return f"--{name}"
    words = ("none" if each is None else shlex.quote(str(each)) for each in value)
    return " ".join([f"--{name}", *words])


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Aligned columns: the first to the left, the others to the right."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligned = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
    return "\n".join("  ".join(cells).rstrip() for cells in aligned)


def listing(names: Sequence[str], most: int = 12) -> str:
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most // 2])}, ..., {names[-1]} ({len(names):,} in all)"
