"""Training samples: resized once, and stored beside the checkpoints."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from saliency_cli.arrays import GrayImage, resize_image, to_float32
from saliency_cli.config.schema import BUNDLED, Config, Network
from saliency_cli.geometry import get_size, limit_size
from saliency_cli.io.digests import compute_digest, get_file_state
from saliency_cli.io.files import write_file
from saliency_cli.io.image import InputImage, load_image
from saliency_cli.maps import MIN_PRESENCE
from saliency_cli.models.neural.onnx_network import OnnxNetwork
from saliency_cli.training.examples import Example
from saliency_cli.training.network.architecture import dinov2
from saliency_cli.training.network.architecture.hub import DINOV2
from saliency_cli.training.network.architecture.sizes import LAYER_CHANNELS
from saliency_cli.training.network.synthetic_images import SyntheticImage
from saliency_cli.weights.paths import get_weights_path
from saliency_cli.weights.runtime import OnnxSession, open_session

_NET_SIZE = 256
_LARGE_SIZE_PROBABILITIES = {256: 0.22, 352: 0.3, 448: 0.26, 640: 0.22}
"""The sizes that `net-large` is trained at. A sample at 640 pixels costs six times one at 352."""
_MAX_LABEL_UNCERTAINTY, _MIN_LABEL_AREA = 0.1, 0.01


def get_input_sizes(config: Config) -> dict[str, list[int]]:
    """Return the input sizes of the trained network, for each value of `network.quality`."""
    size = config.train_net.side
    if config.method == "net":
        return {"standard": [size or _NET_SIZE]}
    standard = [size] if size else [320, 352, 384, 416, 448]
    return {"fast": [min(256, *standard)], "standard": standard, "high": [640]}


def load_backbone_weights(directory: str | None) -> dinov2.Weights:
    """Return DINOv2's published weights in `directory` or, if it is None, the bundled copy."""
    if directory:
        return dinov2.quantize_weights(dinov2.fold_weights(DINOV2.load_weights(Path(directory))))
    return dinov2.read_weights(get_weights_path(BUNDLED, "net-large.onnx"))


def get_teacher_path(config: Config) -> Path:
    """Return the network that labels the images with no mask."""
    return get_weights_path(config.train_net.labeller, "net-large.onnx")


@dataclass(frozen=True)
class SampleWriter:
    """Each method writes a sample and returns its path, which is a digest of all its inputs."""

    config: Config
    directory: Path
    teacher_digest: str

    def write_labeled(self, example: Example) -> Path:
        key = compute_digest(f"{self.config.masks.level}", example.image_path, example.mask_path)
        return self._write_sample(key, lambda: example.load_image_and_mask(self.config))

    def write_pseudo_labeled(self, example: Example) -> Path | None:
        """Return None if the teacher is uncertain."""
        image = load_image(example.image_path, self.config.input.max_megapixels, min_long_edge=640)
        key = compute_digest(self.teacher_digest, example.image_path)
        if not (label_path := self.directory / f"{key}.label").exists():
            path = get_teacher_path(self.config)
            saliency = _load_teacher(path, get_file_state(path)).predict(image)
            mask = saliency.to_gray(limit_size(image.size, 640)) * (
                saliency.presence >= MIN_PRESENCE
            )
            write_file(label_path, mask.tobytes())
        label = np.fromfile(label_path, np.uint8).reshape(limit_size(image.size, 640)[::-1])
        return self._write_sample(key, lambda: (image, label)) if is_confident(label) else None

    def write_synthetic(self, synthetic: SyntheticImage) -> Path:
        def generate_pair() -> tuple[InputImage, GrayImage]:
            pixels, mask = synthetic.generate_pair()
            return InputImage(pixels, get_size(pixels)), mask

        key = compute_digest(f"{self.config.train_net.seed} {synthetic.index}", *synthetic.paths)
        return self._write_sample(key, generate_pair)

    def _write_sample(
        self, key: str, load_pair: Callable[[], tuple[InputImage, GrayImage]]
    ) -> Path:
        settings, is_large = self.config.train_net, self.config.method == "net-large"
        sizes = _LARGE_SIZE_PROBABILITIES if is_large else {_NET_SIZE: 1.0}
        rng = np.random.default_rng([settings.seed, *key.encode()])
        size = settings.side or int(rng.choice(list(sizes), p=list(sizes.values())))
        name = compute_digest(f"{key} {self.config.method} {size} {settings.teacher > 0}")
        if (path := self.directory / f"{name}.npz").exists():
            return path
        image, mask = load_pair()
        pixels = image.resize_to_srgb((size, size))
        sample = {"image": pixels, "mask": resize_image(mask, (size, size))}
        if is_large or settings.teacher:  # DINOv2 is frozen, so its tokens are computed once.
            backbone = _open_backbone(self.config.network.backbone, merges_tokens=is_large)
            tokens = backbone.run(None, {"image": pixels[None]})[0][0].astype(np.float16)
            sample |= (
                {"tokens": tokens}
                if is_large
                else {"teacher_tokens": tokens[..., -LAYER_CHANNELS:]}
            )
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **sample)
        write_file(path, buffer.getvalue())
        return path


def is_confident(label: GrayImage) -> bool:
    """Return whether a teacher's map has an object, and few uncertain pixels for its area."""
    probability = to_float32(label)
    area, uncertainty = probability.mean(), np.minimum(probability, 1 - probability).mean()
    return bool(area > _MIN_LABEL_AREA and uncertainty < _MAX_LABEL_UNCERTAINTY * area)


@lru_cache(maxsize=1)
def _open_backbone(directory: str | None, *, merges_tokens: bool) -> OnnxSession:
    graph = dinov2.build_backbone(load_backbone_weights(directory), merges_tokens=merges_tokens)
    return open_session(Path("dinov2"), graph.SerializeToString())


@lru_cache(maxsize=1)
def _load_teacher(path: Path, _file_state: tuple[int, int]) -> OnnxNetwork:
    return OnnxNetwork(path, Network())
