"""Kernel launches, and the shapes of their blocks."""

from __future__ import annotations

from functools import partial
from typing import Any

import triton


class Launch:
    """A kernel with its arguments. It is looked up once, which takes longer than many a kernel."""

    def __init__(self, kernel: Any, programs: int, *arguments: Any, **constants: Any) -> None:
        self._kernel, self._grid = kernel, (programs, 1, 1)
        self._arguments, self._options = arguments, constants | {"enable_fp_fusion": False}
        self._again: Any = None

    def __call__(self) -> None:
        if self._again:
            self._again()
            return
        compiled = self._kernel[self._grid](*self._arguments, **self._options)
        if compiled is not None:  # the interpreter compiles nothing
            names = self._kernel.arg_names[len(self._arguments) :]
            constants = (self._options[name] for name in names)
            self._again = partial(compiled[self._grid], *self._arguments, *constants)


def power_of_two(size: int, least: int, most: int) -> int:
    """The first that holds `size`, within limits."""
    return min(most, max(least, int(triton.next_power_of_2(size))))


def block(width: int, most_columns: int, values: int) -> dict[str, int]:
    columns = power_of_two(width, 1, most_columns)
    return {"ROWS": values // columns, "COLUMNS": columns}


def round_up(size: int, unit: int) -> int:
    return int(triton.cdiv(size, unit)) * unit
