"""`net-large` files of format version 1, which hold no backbone and take its tokens as an input."""

from pathlib import Path

from saliency_cli.config.schema import BUNDLED
from saliency_cli.errors import UsageError
from saliency_cli.weights.paths import get_weights_path


def embed_backbone(path: Path) -> bytes:
    """Return the network at `path` with the DINOv2 of the bundled file, which is the same."""
    try:
        import onnx
    except ImportError as error:
        raise UsageError(
            f"{path} has format version 1, which needs the extra `train`: "
            "in the checkout, run pip install '.[train]'"
        ) from error
    from saliency_cli.training.network.architecture import dinov2

    network = onnx.load(path, format="protobuf", load_external_data=False)
    weights = dinov2.read_weights(get_weights_path(BUNDLED, "net-large.onnx"))
    dinov2.prepend_backbone(network, weights, merges_tokens=False)
    return bytes(network.SerializeToString())
