"""The building blocks of the low-rank methods. docs/methods.md has a worked example.

Matrices have one row for each of the N regions: they are the transposes of those in the papers.
"""

from saliency_cli.api import Settings, resolve_config
from saliency_cli.arrays import FloatArray
from saliency_cli.config.loading import list_method_sections
from saliency_cli.config.schema import Config
from saliency_cli.errors import UsageError
from saliency_cli.io.decode import Source
from saliency_cli.io.image import load_image
from saliency_cli.models.lowrank.decomposition import robust_pca, structured_decomposition
from saliency_cli.models.lowrank.features import COLOUR, GABOR, STEERABLE
from saliency_cli.models.lowrank.model import LowRankModel
from saliency_cli.models.lowrank.priors import compute_named_prior
from saliency_cli.models.lowrank.propagation import propagate
from saliency_cli.models.lowrank.regions.graph import index_tree
from saliency_cli.models.lowrank.scene import Scene, build_scene
from saliency_cli.models.lowrank.weights import load_weights

__all__ = [
    "COLOUR",
    "GABOR",
    "STEERABLE",
    "Scene",
    "describe",
    "index_tree",
    "prior",
    "propagate",
    "robust_pca",
    "structured_decomposition",
]


def describe(image: Source, method: str = "smd", *, settings: Settings | None = None) -> Scene:
    """Return the `regions` of an image, their `features` (N, 53) and their `graph`.

    Args:
        image: Any image that `detect` accepts.
        method: The low-rank method whose segmentation and features apply.
        settings: Overrides of its config, such as {"regions.count": 300}.
    """
    config = _resolve_low_rank_config(method, settings)
    limit = config.input.max_megapixels
    return build_scene(load_image(image, limit, min_long_edge=LowRankModel.min_long_edge), config)


def prior(
    scene: Scene, name: str, method: str = "smd", *, settings: Settings | None = None
) -> FloatArray:
    """Return one prior of the regions, (N,) in [0, 1].

    Args:
        scene: The result of `describe`.
        name: "location", "color", "background", "face" or "contour".
        method: The low-rank method whose parameters apply.
        settings: Overrides of its config, such as {"priors.location_sigma": 0.3}.
    """
    config = _resolve_low_rank_config(method, {**(settings or {}), f"priors.weights.{name}": 1})
    return compute_named_prior(name, scene, config.priors, load_weights(config))


def _resolve_low_rank_config(method: str, settings: Settings | None) -> Config:
    config = resolve_config(method, None, None, settings)
    if "features" not in list_method_sections(config):
        raise UsageError(f"{method} is not a low-rank method")
    return config
