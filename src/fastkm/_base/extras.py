"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Turns a failed import into one line that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"this needs {error.name}: pip install 'fastkm[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from None
