"""Pretrained backbones from the Hugging Face hub, or from a directory, checked by their digest."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from saliency_cli.arrays import Array
from saliency_cli.errors import UsageError

_FILE = "model.safetensors"


@dataclass(frozen=True)
class HubModel:
    repository: str
    revision: str
    sha256: str

    def load_weights(self, directory: Path | None) -> dict[str, Array]:
        from safetensors.numpy import load

        path = directory / _FILE if directory else self._download_file()
        try:
            content = path.read_bytes()
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}. {self._remedy}") from error
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise UsageError(
                f"{path.resolve()} is not the published {self.repository}: its checksum differs. "
                f"Delete it. {self._remedy}"
            )
        return load(content)

    def _download_file(self) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            return Path(
                hf_hub_download(self.repository, _FILE, revision=self.revision, token=False)
            )
        except Exception as error:  # The hub's client passes on its transport's exceptions.
            raise UsageError(
                f"cannot download {self.repository} ({type(error).__name__}). {self._remedy}"
            ) from error

    @property
    def _remedy(self) -> str:
        if self is not DINOV2:
            return "Go online once, or fine-tune the bundled network"
        return (
            f"Go online once, or save https://huggingface.co/{self.repository}/resolve/"
            f"{self.revision}/{_FILE} in DIRECTORY and pass --set network.backbone=DIRECTORY"
        )


DINOV2 = HubModel(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)
MOBILENET = HubModel(
    "timm/mobilenetv3_large_100.ra_in1k",
    "96f46a1c52932f27492dff66c72378eb99b443a7",
    "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
)
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)
