"""Predicts what people will play in chess.

The names in `__all__` are the whole public Python API, which docs/python.md describes. Every
submodule is internal, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"
__all__ = [
    "KibitzError",
    "Model",
    "Position",
    "Prediction",
    "analyse",
    "load_model",
    "read_events",
]

# Each name is imported on first use, because PyTorch takes seconds to import.
_MODULES = {
    "KibitzError": "kibitzd_models.errors",
    "Model": "kibitzd.python_api.model",
    "Position": "kibitzd_models.predictors.position",
    "Prediction": "kibitzd.python_api.model",
    "analyse": "kibitzd.python_api.game_analysis",
    "load_model": "kibitzd.python_api.model",
    "read_events": "kibitzd.python_api.journal",
}

if TYPE_CHECKING:
    from kibitzd.python_api.game_analysis import analyse
    from kibitzd.python_api.journal import read_events
    from kibitzd.python_api.model import Model, Prediction, load_model
    from kibitzd_models.errors import KibitzError
    from kibitzd_models.predictors.position import Position
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'kibitzd' has no attribute {name!r}")
        globals()[name] = getattr(import_module(_MODULES[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
