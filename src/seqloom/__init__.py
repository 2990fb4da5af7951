"""seqloom: from a file of examples to a good small sequence model.

>>> model = seqloom.train("pairs.tsv", out="model", minutes=2)
>>> seqloom.load("model").predict(["Ein Hund rennt."], beam=5)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seqloom.errors import SeqloomError

if TYPE_CHECKING:
    from seqloom.api.checking import check
    from seqloom.api.comparison import compare
    from seqloom.api.model import Model, load
    from seqloom.api.outputs import evaluate_outputs
    from seqloom.api.train import train
    from seqloom.data.algorithms import generate
    from seqloom.inference.results import Prediction, Score
    from seqloom.recipes import register
    from seqloom.serving.running import serve

__version__ = "0.1.0"
__all__ = [
    "Model",
    "Prediction",
    "Score",
    "SeqloomError",
    "check",
    "compare",
    "evaluate_outputs",
    "generate",
    "load",
    "register",
    "serve",
    "train",
]

# Resolved on first use, so that `seqloom --help` does not wait for torch.
_HOMES = {
    "Model": "api.model",
    "load": "api.model",
    "generate": "data.algorithms",
    "evaluate_outputs": "api.outputs",
    "train": "api.train",
    "check": "api.checking",
    "compare": "api.comparison",
    "register": "recipes",
    "serve": "serving.running",
    "Prediction": "inference.results",
    "Score": "inference.results",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seqloom' has no attribute {name!r}")
    return getattr(import_module(f"seqloom.{_HOMES[name]}"), name)
