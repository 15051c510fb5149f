"""The low-rank methods as a `Model`. Imports are late, so a rerun with no work loads no NumPy."""

from pathlib import Path
from typing import TYPE_CHECKING

from saliency_cli.config.stages import get_weight_locations
from saliency_cli.models.base import Model
from saliency_cli.weights.paths import get_weights_path

if TYPE_CHECKING:
    from saliency_cli.arrays import Array, ColorImage, GrayImage
    from saliency_cli.io.image import InputImage
    from saliency_cli.maps import SaliencyMap


class LowRankModel(Model):
    """`ulr`, `smd`, `smd-cbsp` and `unified`, which differ only in their configs."""

    accepts_prior = True
    has_stages = True

    def get_weight_settings(self) -> object:
        config, priors = self.config, self.config.priors
        return get_weight_locations(config), config.features, priors.names, priors.color_normalized

    def list_weight_files(self) -> list[Path]:
        locations = get_weight_locations(self.config)
        return [get_weights_path(location, f"{kind}.npz") for kind, location in locations.items()]

    def load_weights(self) -> None:
        from saliency_cli.models.lowrank.weights import load_weights

        self._weights = load_weights(self.config)

    def predict(self, image: InputImage, prior: GrayImage | None = None) -> SaliencyMap:
        from saliency_cli.maps import SaliencyMap

        return SaliencyMap(self.explain(image, prior)["rough_map"], "score")

    def explain(self, image: InputImage, prior: GrayImage | None = None) -> dict[str, Array]:
        from saliency_cli.models.lowrank.algorithm import compute_stages

        return compute_stages(image, self.config, self._weights, prior)

    def draw_stages(
        self, image: InputImage, prior: GrayImage | None, result: GrayImage
    ) -> ColorImage:
        from saliency_cli.models.lowrank.drawing import draw_stages

        return draw_stages(self.explain(image, prior), result)


MODEL = LowRankModel
