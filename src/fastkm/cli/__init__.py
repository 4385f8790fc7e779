"""The command line: one module for each command, each a thin layer over public functions."""

from __future__ import annotations

import io
import os
import sys
import warnings
from typing import Any

import click

from .._base.text import in_command
from . import cluster, compare, info, predict, quantize, sweep
from ._output import USER_ERRORS, describe, note


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # users' names must print in any encoding
            sys.stdout.reconfigure(errors="backslashreplace")
        # Arrow's own allocator reserves a gigabyte of addresses, which `ulimit -v` counts.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        token = in_command.set(True)
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_: note(message)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly when the reader has gone
            except USER_ERRORS as error:
                raise click.ClickException(describe(error)) from error
            finally:
                in_command.reset(token)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fastkm", message="fastkm %(version)s")
def main() -> None:
    """Fast k-means with exact labels.

    \b
    Examples:
      fastkm cluster iris.csv -k 3 --truth species --plot iris.png
      fastkm sweep iris.csv -k 2..10
      fastkm quantize photo.jpg -k 16
    """


for module in (cluster, sweep, compare, predict, quantize, info):
    main.add_command(module.command)
