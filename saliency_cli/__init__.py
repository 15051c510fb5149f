"""Find the salient object in photos. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from saliency_cli.errors import FileError, SaliencyError, UsageError

if TYPE_CHECKING:
    from saliency_cli import lowrank
    from saliency_cli.api import Session, detect, explain, extract
    from saliency_cli.evaluation.api import evaluate
    from saliency_cli.evaluation.benchmark.api import benchmark

__version__ = "0.3.0"
__all__ = [
    "FileError",
    "SaliencyError",
    "Session",
    "UsageError",
    "benchmark",
    "detect",
    "evaluate",
    "explain",
    "extract",
    "lowrank",
]


def __getattr__(name: str) -> Any:
    # Imported late, so that `saliency --help` does not wait for NumPy.
    if name == "lowrank":
        return import_module("saliency_cli.lowrank")
    if name in __all__:
        modules = {"evaluate": "evaluation.api", "benchmark": "evaluation.benchmark.api"}
        module_name = modules.get(name, "api")
        return getattr(import_module(f"saliency_cli.{module_name}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
