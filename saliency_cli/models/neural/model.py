"""Any ONNX network as a model: `net`, `net-large`, a file from `train-net`, or a third party's."""

from pathlib import Path
from typing import TYPE_CHECKING

from saliency_cli.config.schema import BUNDLED, Config
from saliency_cli.models.base import Model
from saliency_cli.weights.external_data import list_external_files
from saliency_cli.weights.paths import get_weights_path

if TYPE_CHECKING:
    from saliency_cli.arrays import GrayImage
    from saliency_cli.io.image import InputImage
    from saliency_cli.maps import SaliencyMap


class NeuralModel(Model):
    """The method names the bundled file, and `network.weights` replaces it."""

    def list_weight_files(self) -> list[Path]:
        path = get_network_path(self.config)
        is_bundled = self.config.network.weights == BUNDLED
        return [path] if is_bundled else [path, *list_external_files(path)]

    def load_weights(self) -> None:
        from saliency_cli.models.neural.onnx_network import OnnxNetwork

        self._network = OnnxNetwork(get_network_path(self.config), self.config.network)
        # The input is square, and the short edge of a 4:3 image must reach its size.
        max_input_size = max(map(max, self._network.input_sizes))
        self.min_long_edge = max(self.min_long_edge, max_input_size * 4 // 3)

    def predict(self, image: InputImage, prior: GrayImage | None = None) -> SaliencyMap:
        return self._network.predict(image)


def get_network_path(config: Config) -> Path:
    """Return the file that the config's method runs."""
    return get_weights_path(config.network.weights, f"{config.method}.onnx")


MODEL = NeuralModel
