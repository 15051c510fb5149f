"""The paths of weight files. A rerun with nothing to do needs them, so imports are few."""

from pathlib import Path

from saliency_cli.config.schema import BUNDLED, BUNDLED_TUNED, Config

CONFIDENCE_PATH = Path(__file__).with_name("confidence.json")


def get_weights_path(setting: str, bundled_name: str) -> Path:
    """Return the path `setting`, or the package's file `bundled_name` if `setting` is BUNDLED."""
    if setting == BUNDLED_TUNED:
        return Path(__file__).with_name("transform-tuned.npz")
    return Path(__file__).with_name(bundled_name) if setting == BUNDLED else Path(setting)


def get_refiner_path(config: Config) -> Path:
    """Return the file that `refiner.weights` names."""
    return get_weights_path(config.refiner.weights, "refiner.onnx")
