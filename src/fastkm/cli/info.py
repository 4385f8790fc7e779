import click

from .._engine import info


@click.command("info")
def command() -> None:
    """Show the version, instruction set and threads."""
    for name, value in info().items():
        click.echo(f"{name}: {value}")
