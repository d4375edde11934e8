"""A tensor compiler written as notebooks.

This file and `__main__.py` are written by hand; every other module is exported from a notebook in `nbs/`.
Each public name is imported on first use, so that the runtime can be used without loading the compiler.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "ArgumentError",
    "CheckError",
    "CompileError",
    "ExecutionError",
    "Fence",
    "OptionError",
    "Options",
    "ParseError",
    "Program",
    "PyreError",
    "PyreWarning",
    "TFLiteInterpreter",
    "compile",
    "encode_parameters",
    "find_guilty_pass",
    "get_num_threads",
    "interpret",
    "jit",
    "load",
    "opt",
    "parse",
    "precision_report",
    "save_parameters",
    "set_num_threads",
    "simulate",
    "translate",
    "tune",
    "tuning_spec",
]

from .errors import ArgumentError, CheckError, CompileError, ExecutionError, OptionError, ParseError, PyreError, PyreWarning


def load_ipython_extension(shell: "InteractiveShell") -> None:
    "What `%load_ext pyre_nb` calls, to add the `%%mlir` magic."
    import_module(f"{__name__}.api.magic").register(shell)


if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from . import viz as viz
    from .api.engines import simulate, translate
    from .api.bisection import find_guilty_pass, precision_report
    from .api.encoding import encode_parameters
    from .api.jit import jit
    from .api.program import compile
    from .api.sources import parse
    from .api.stepping import interpret, opt
    from .api.tuner import tune
    from .api.tuning import tuning_spec
    from .options.flags import Options
    from .parameters.archives import save_parameters
    from .runtime.fences import Fence
    from .runtime.program import Program, load
    from .runtime.tflite import TFLiteInterpreter
    from .runtime.threads import get_num_threads, set_num_threads
else:
    from .collector import collecting_rarely

    _HOMES = {
        "Program": "runtime.program",
        "Fence": "runtime.fences",
        "TFLiteInterpreter": "runtime.tflite",
        "load": "runtime.program",
        "compile": "api.program",
        "jit": "api.jit",
        "parse": "api.sources",
        "interpret": "api.stepping",
        "opt": "api.stepping",
        "find_guilty_pass": "api.bisection",
        "precision_report": "api.bisection",
        "simulate": "api.engines",
        "translate": "api.engines",
        "tune": "api.tuner",
        "tuning_spec": "api.tuning",
        "encode_parameters": "api.encoding",
        "save_parameters": "parameters.archives",
        "Options": "options.flags",
        "get_num_threads": "runtime.threads",
        "set_num_threads": "runtime.threads",
    }

    def __getattr__(name):
        if name == "viz":  # not in __all__, because it needs an extra
            return import_module(f"{__name__}.viz")
        if name not in _HOMES:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        with collecting_rarely():
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
