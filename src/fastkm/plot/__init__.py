"""Pictures of clusterings. Each function returns its figure or map; `save` writes either.

Needs the `plot` extra. Figures are made without pyplot, so no window opens and none is kept.
"""

from .._base.extras import needs

with needs("plot"):
    from ._images import center_images
    from ._map import cluster_map, find_coordinates
    from ._points import save_steps_gif, scatter, steps
    from ._scores import curves, dendrograms, silhouette
    from ._style import save

__all__ = [
    "center_images",
    "cluster_map",
    "curves",
    "dendrograms",
    "find_coordinates",
    "save",
    "save_steps_gif",
    "scatter",
    "silhouette",
    "steps",
]
