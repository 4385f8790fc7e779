"""The pictures that `cluster` can write."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from .._solvers.lloyd import Step
from ..io._columns import find_columns
from ..summary import Summary
from ._options import OUTPUT, Command, together


def options(command: Command) -> Command:
    return together(
        command,
        click.option("--plot", type=OUTPUT, help="Draw the rows by cluster."),
        click.option(
            "--plot-columns", help="Two columns to draw.  [default: principal components]"
        ),
        click.option("--steps", type=OUTPUT, help="Draw the steps, as frames or as a .gif."),
        click.option("--images", type=OUTPUT, help="Draw centres and rows as square pictures."),
        click.option("--silhouette-plot", type=OUTPUT, help="Draw each row's silhouette."),
        click.option("--map", type=OUTPUT, help="Write an HTML map of the clusters."),
        click.option("--coordinates", help="The map's latitude,longitude.  [default: by name]"),
        click.option(
            "--heat", help="A column for the map's heat layer.  [default: the first other]"
        ),
    )


class Pictures(NamedTuple):
    plot: Path | None
    steps: Path | None
    images: Path | None
    silhouette_plot: Path | None
    map: Path | None
    plot_columns: str | None
    coordinates: str | None
    heat: str | None

    def paths(self) -> list[Path]:
        return [value for value in self if isinstance(value, Path)]

    def show_rows(self) -> bool:
        return bool(self.plot or self.steps or self.images)

    def recorder(self, history: list[Step], shows_start: bool) -> Callable[[Step], None] | None:
        def record(step: Step) -> None:
            if self.steps or not history:
                history.append(step)

        return record if self.steps or (self.images and shows_start) else None

    def draw(self, summary: Summary, history: list[Step], shows_start: bool) -> None:
        if not self.paths():
            return
        from .. import plot

        data, result = summary.dataset, summary.result
        pair = find_columns(data.columns, self.plot_columns) if self.plot_columns else None
        plane: dict[str, Any] = {"columns": pair, "names": data.columns}
        if self.plot:
            plot.save(plot.scatter(data.X, result, truth=data.truth, **plane), self.plot)
        plane |= {"scaling": result.scaling, "metric": result.metric}
        if self.steps and self.steps.suffix.lower() == ".gif":
            plot.save_steps_gif(data.X, history, self.steps, **plane)
        elif self.steps:
            plot.save(plot.steps(data.X, history, **plane), self.steps)
        if self.images:
            first = history[0].previous_centers if history and shows_start else None
            plot.save(plot.center_images(data.X, result, first=first), self.images)
        if self.silhouette_plot:
            plot.save(plot.silhouette(summary.silhouettes, result.labels), self.silhouette_plot)
        if self.map:
            names = data.table.names
            where = find_columns(names, self.coordinates or plot.find_coordinates(names))
            if len(where) != 2:
                raise ValueError("--coordinates needs two columns: latitude,longitude")
            others = (name for name in data.columns if name not in [names[i] for i in where])
            heat = self.heat or next(others, None)
            world = plot.cluster_map(
                data.column(where[0] + 1),
                data.column(where[1] + 1),
                result.labels,
                summary.means,
                data.columns,
                heat=data.column(heat) if heat else None,
                heat_name=heat or "",
            )
            plot.save(world, self.map)


def take(given: dict[str, Any]) -> Pictures:
    return Pictures(*(given.pop(name) for name in Pictures._fields))
