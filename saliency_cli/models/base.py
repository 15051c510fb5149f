"""The contract of a model: it takes an image and returns a saliency map."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from msgspec.structs import replace

from saliency_cli.config.schema import Config, Edges

if TYPE_CHECKING:
    from saliency_cli.arrays import Array, ColorImage, GrayImage
    from saliency_cli.io.image import InputImage
    from saliency_cli.maps import SaliencyMap


class Model(ABC):
    """One method under one config. A subclass needs only `predict`.

    Importing a model's module and constructing it must be cheap, because a batch with nothing to
    do constructs one too. After `load_weights`, many threads may call it at once.
    """

    min_long_edge: int = 512
    """`predict` needs no more pixels than this on an image's long edge."""
    accepts_prior: ClassVar[bool] = False
    """Whether `predict` uses its `prior`."""
    has_stages: ClassVar[bool] = False
    """Whether `draw_stages` is implemented."""

    def __init__(self, config: Config) -> None:
        self.config = config

    def get_prediction_settings(self) -> object:
        """Return the settings that `predict` may read. `edges` applies after it."""
        return replace(self.config, edges=Edges())

    def get_weight_settings(self) -> object:
        """Return the settings that `load_weights` reads. Equal ones share the weights."""
        return self.get_prediction_settings()

    def list_weight_files(self) -> list[Path]:
        """Return the files whose content determines the maps."""
        return []

    def load_weights(self) -> None:  # noqa: B027  Most models have no weights.
        """Read the weight files, and raise UsageError if one does not fit the config."""

    @abstractmethod
    def predict(self, image: InputImage, prior: GrayImage | None = None) -> SaliencyMap:
        """Return the map of `image` at the model's resolution. `prior` may have any size."""

    def explain(self, image: InputImage, prior: GrayImage | None = None) -> dict[str, Array]:
        """Return the intermediate results of `predict` by name."""
        return {}

    def draw_stages(
        self, image: InputImage, prior: GrayImage | None, result: GrayImage
    ) -> ColorImage:
        """Return one RGB image of the intermediate results and the final map `result`."""
        raise NotImplementedError
