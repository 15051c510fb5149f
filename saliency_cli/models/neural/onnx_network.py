"""Run an ONNX network, ours or a third party's, and read its output as a map."""

import math
from pathlib import Path

import numpy as np
from msgspec.structs import asdict
from PIL import Image

from saliency_cli.arrays import Array, FloatArray, normalize_min_max
from saliency_cli.config.schema import Network
from saliency_cli.errors import UsageError
from saliency_cli.geometry import Size, limit_size
from saliency_cli.io.image import InputImage
from saliency_cli.maps import SaliencyMap, apply_sigmoid
from saliency_cli.weights.header import check_header
from saliency_cli.weights.runtime import open_session, read_header

_THIRD_PARTY_SETTINGS = ("side", "white", "mean", "std", "activation", "stretch")


class OnnxNetwork:
    """The network at `path`. Its header says how to run it or, if it has none, `settings` do."""

    def __init__(self, path: Path, settings: Network) -> None:
        self._path, self._settings = path, settings
        self._session = open_session(path, device=settings.device)
        self._header = read_header(self._session)
        if self._header:
            self._load_own_file()
        # The sizes of the first input that `settings.quality` allows.
        self.input_sizes = (
            self._list_own_sizes() if self._header else [self._get_third_party_size()]
        )

    def predict(self, image: InputImage) -> SaliencyMap:
        """Return the map of `image`, from one pass at the input size that is nearest its own."""
        pixel_count = math.prod(image.size)
        size = min(self.input_sizes, key=lambda size: abs(math.prod(size) - pixel_count))
        inputs = self._session.get_inputs()
        if not self._header:
            pixels = self._normalize_image(image, size)
            return self._interpret_output(self._run_session({inputs[0].name: pixels})["map"])
        sizes = {i.name: (i.shape[1],) * 2 if isinstance(i.shape[1], int) else size for i in inputs}
        outputs = self._run_session({name: image.resize_to_srgb(sizes[name]) for name in sizes})
        presence = float(outputs.get("presence", [1])[0])
        return SaliencyMap(outputs["map"], "probability", is_logits=True, presence=presence)

    def _load_own_file(self) -> None:
        kind = "net" if self._header.get("format") == "saliency-net" else "net-large"
        check_header(self._header, kind, self._path)
        values, defaults = asdict(self._settings), asdict(Network())
        if keys := [f"network.{k}" for k in _THIRD_PARTY_SETTINGS if values[k] != defaults[k]]:
            raise UsageError(f"{', '.join(keys)} is for third-party networks; leave it out")
        if kind == "net-large" and self._header["version"] == 1:
            from saliency_cli.migrations.network import embed_backbone

            content = embed_backbone(self._path)
            self._session = open_session(self._path, content, device=self._settings.device)

    def _list_own_sizes(self) -> list[Size]:
        fixed_size = self._session.get_inputs()[0].shape[1]
        sizes = self._header.get("input_sizes", {"standard": [fixed_size]})
        if self._settings.quality not in sizes:
            raise UsageError(
                f"--quality {self._settings.quality} needs a network with several input sizes, "
                f"such as net-large; {self._path.name} runs only at {sizes['standard'][0]} pixels"
            )
        return [(size, size) for size in sizes[self._settings.quality]]

    def _get_third_party_size(self) -> Size:
        path, side, inputs = self._path, self._settings.side, self._session.get_inputs()
        shape = inputs[0].shape if len(inputs) == 1 else []
        if len(shape) != 4 or shape[1] in (1, 4) or inputs[0].type != "tensor(float)":
            actual = ", ".join(f"{value.type} {value.shape}" for value in inputs)
            raise UsageError(
                f"{path} must take one float image of shape [1, 3, H, W], not {actual}"
            )
        if self._settings.quality != "standard":
            raise UsageError("--quality does not apply to a third-party network; see network.side")
        height, width = (length if isinstance(length, int) else side for length in shape[2:])
        if not (height and width):
            raise UsageError(f"{path} takes images of any size; choose one with network.side")
        if side not in (None, height):
            raise UsageError(f"network.side is {side}, but {path} takes {width}x{height}")
        return width, height

    def _normalize_image(self, image: InputImage, size: Size) -> FloatArray:
        # Lanczos, as rembg feeds these networks. Their maps change with the filter.
        source = Image.fromarray(image.resize_to_srgb(limit_size(image.size, 3 * max(size))))
        pixels = np.asarray(source.resize(size, Image.Resampling.LANCZOS)).transpose(2, 0, 1)
        settings = self._settings
        white = max(pixels.max(), 1) if settings.white == "brightest" else 255
        mean, std = np.array([settings.mean, settings.std], np.float32)[..., None, None]
        return (pixels.astype(np.float32, order="C") / np.float32(white) - mean) / std

    def _run_session(self, inputs: dict[str, Array]) -> dict[str, Array]:
        """Return the first output as `map`, (h, w), and our files' `presence` if they have it."""
        names = [output.name for output in self._session.get_outputs()[: 2 if self._header else 1]]
        try:
            values, *rest = self._session.run(names, {k: v[None] for k, v in inputs.items()})
        except Exception as error:  # onnxruntime's exceptions share no narrower base.
            shapes = [array.shape for array in inputs.values()]
            raise UsageError(f"{self._path} cannot run on {shapes}: {error}") from error
        if values.ndim < 2 or values.size != math.prod(values.shape[-2:]):
            raise UsageError(f"{self._path} must give one map, not an array of {values.shape}")
        values = values.reshape(values.shape[-2:]).astype(np.float32, copy=False)
        return {"map": values, **dict(zip(names[1:], rest, strict=True))}

    def _interpret_output(self, values: FloatArray) -> SaliencyMap:
        if self._settings.activation == "sigmoid":
            if not self._settings.stretch:
                return SaliencyMap(values, "probability", is_logits=True)
            values = apply_sigmoid(values)
        elif not -0.01 <= values.min() <= values.max() <= 1.01:
            raise UsageError(
                f"{self._path} gives values outside [0, 1]; "
                "if they are logits, set network.activation to sigmoid"
            )
        # A map with no probability over 0.5 has no object, and stretching would amplify its noise.
        should_stretch = self._settings.stretch and values.max() > 0.5
        values = normalize_min_max(values) if should_stretch else values.clip(0, 1)
        return SaliencyMap(values, "probability")
