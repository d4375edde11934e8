"""Widgets and pictures that show a real compile. This file is written by hand."""

from ..errors import PyreError

try:
    import ipywidgets  # noqa: F401
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise PyreError(f"pyre.viz needs {error.name}, which comes with the extra: pip install 'pyre_nb[viz]'") from None

from .dispatches import dispatch_explorer, plot_dispatches
from .lanes import lane_explorer, plot_lanes
from .layouts import packing_explorer, plot_packing
from .levels import options_explorer, plot_options
from .passes import pass_stepper, plot_passes
from .precision import plot_precision, precision_explorer
from .tiling import plot_roofline, plot_tiles, tiling_explorer
from .vector_sizes import plot_vector_sizes, vector_explorer
from .widgets import Choice, Slider, Widget

__all__ = [
    "Choice",
    "Slider",
    "Widget",
    "dispatch_explorer",
    "lane_explorer",
    "options_explorer",
    "packing_explorer",
    "pass_stepper",
    "plot_dispatches",
    "plot_lanes",
    "plot_options",
    "plot_packing",
    "plot_passes",
    "plot_precision",
    "plot_roofline",
    "plot_tiles",
    "plot_vector_sizes",
    "precision_explorer",
    "tiling_explorer",
    "vector_explorer",
]
