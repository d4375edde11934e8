"""Widgets and pictures that show a real compile. This file is written by hand."""

from ..errors import PyreError

try:
    import ipywidgets  # noqa: F401
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise PyreError(f"pyre.viz needs {error.name}, which comes with the extra: pip install 'pyre_nb[viz]'") from None

from .widgets import Choice, Slider, Widget

__all__ = [
    "Choice",
    "Slider",
    "Widget",
]
