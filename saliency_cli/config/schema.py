"""The one schema: every setting, with its type, range, default and precondition."""

import re
from collections.abc import Callable
from operator import attrgetter
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct, field

from saliency_cli.geometry import Size

BUNDLED = "shipped"
"""In place of a path: the weight file that comes with the package."""
BUNDLED_TUNED = "shipped-tuned"
"""In place of a path: the feature transform of `ulr-tuned`."""

Fraction = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(ge=0.001, le=100_000)]
Weight = Annotated[float, Meta(ge=0, le=1000)]
Seed = Annotated[int, Meta(ge=0, le=2**32 - 1)]
PathSetting = Annotated[str, Meta(min_length=1, description="a path", extra={"path": True})]
"""A path. In a config file it is relative to that file."""
NamedPath = Annotated[str, Meta(min_length=1, description="text of the form [NAME=]PATH")]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable group of settings."""


class Precondition(NamedTuple):
    """`Annotated` metadata of a setting: what the whole config needs for the setting to be read.

    Otherwise the setting is rejected, since changing it would look like an experiment with no
    effect. `description` completes "KEY has no effect without ...".
    """

    description: str
    is_met: Callable[[Any], object]


def require_value(key: str, *values: str) -> Precondition:
    """Return the precondition that the setting with the dotted `key` has one of `values`."""
    description = f"{key} {' or '.join(values)}"
    return Precondition(description, lambda config: attrgetter(key)(config) in values)


class Input(Section, frozen=True):
    max_megapixels: Positive = 256
    hints: PathSetting | None = None


class Masks(Section, frozen=True):
    level: Annotated[int, Meta(ge=0, le=254)] = 128
    pattern: str = "*"


class Edges(Section, frozen=True):
    follow: bool = False
    contrast: Annotated[float, Meta(ge=1, le=100)] = 1


_MEAN_SHIFT = require_value("regions.kind", "mean-shift")
_FILTERS = require_value("features.kind", "filters")
_STRUCTURED = require_value("decomposition.model", "structured")
_DECOMPOSED = require_value("decomposition.model", "structured", "robust-pca")
_PROPAGATED = Precondition("finish.propagate", attrgetter("finish.propagate"))
_AFFINITIES = Precondition(
    "decomposition.model structured, finish.propagate or priors.fusion learned",
    lambda config: (
        _STRUCTURED.is_met(config) or config.finish.propagate or config.priors.fusion == "learned"
    ),
)
_CONTOUR = Precondition(
    "the contour prior (priors.contour.share)",
    lambda config: config.priors.contour.share or config.priors.is_enabled("contour"),
)


def _require_prior(name: str) -> Precondition:
    description = f"the {name} prior (priors.weights.{name})"
    return Precondition(description, lambda config: config.priors.is_enabled(name))


class Regions(Section, frozen=True):
    """How an image is over-segmented."""

    kind: Literal["slic", "mean-shift", "grid"] = "slic"
    count: Annotated[int, Meta(ge=16, le=1000)] = 250
    pixels: Annotated[int, Meta(ge=40_000, le=120_000)] = 256 * 192
    lightness_weight: Annotated[float, Meta(ge=0.1, le=1)] = 1
    color_scale: Annotated[float, Meta(ge=0.02, le=1), _AFFINITIES] = 0.1
    compactness: Annotated[Positive, require_value("regions.kind", "slic")] = 20
    bandwidth: Annotated[Positive, _MEAN_SHIFT] = 22
    spatial_bandwidth: Annotated[float, Meta(ge=0.5, le=100), _MEAN_SHIFT] = 1.5
    remove_frame: bool = True


class Features(Section, frozen=True):
    """The feature vector of a region. Weights are valid only for the values used in training."""

    kind: Literal["filters", "sparse-codes"] = "filters"
    color: Annotated[Literal["scaled", "median"], _FILTERS] = "scaled"
    steerable: Annotated[Literal["signed", "magnitude"], _FILTERS] = "signed"
    gabor_wavelength: Annotated[float, Meta(ge=5, le=32), _FILTERS] = 6


class Contour(Section, frozen=True):
    """The contour-based spatial prior. The defaults are Bhandari and Ghimire's."""

    share: Fraction = 0
    sigma: Annotated[float, Meta(ge=0.5, le=10), _CONTOUR] = 1.5
    cone_weight: Annotated[float, Meta(ge=-1, le=0), _CONTOUR] = -0.6
    orientations: Annotated[int, Meta(ge=2, le=32), _CONTOUR] = 8
    gamma: Annotated[float, Meta(ge=0.2, le=1), _CONTOUR] = 0.5
    threshold: Annotated[Fraction, _CONTOUR] = 0.3


class Priors(Section, frozen=True):
    """The high-level priors, and how they are fused."""

    fusion: Literal["product", "sum", "learned", "none"] = "product"
    weights: dict[
        str, Annotated[Weight, require_value("priors.fusion", "product", "sum", "learned")]
    ] = field(default_factory=dict)
    rescale: bool = True
    read_at: Literal["mean", "center"] = "mean"
    location_sigma: Annotated[Positive, _require_prior("location")] = 0.25
    color_sigma: Annotated[Positive, _require_prior("color")] = 1.2
    color_normalized: Annotated[bool, _require_prior("color")] = True
    color_file: Annotated[PathSetting, _require_prior("color")] = BUNDLED
    face_sigma: Annotated[Positive, _require_prior("face")] = 0.25
    face_floor: Annotated[Fraction, _require_prior("face")] = 0.5
    contour: Contour = Contour()
    learned_file: Annotated[PathSetting, require_value("priors.fusion", "learned")] = BUNDLED
    maps: PathSetting | None = None
    map_pattern: Annotated[str, Precondition("--prior-maps", attrgetter("priors.maps"))] = "*"

    @property
    def names(self) -> list[str]:
        """The sorted names of the priors with a nonzero weight."""
        return sorted(name for name, weight in self.weights.items() if weight)

    def is_enabled(self, name: str) -> bool:
        """Return whether the prior `name` is an input of the fusion."""
        return self.fusion != "none" and name in self.names


class Decomposition(Section, frozen=True):
    """How the feature matrix is decomposed into a low-rank and a sparse part."""

    model: Literal["structured", "robust-pca", "none"] = "structured"
    transform: Annotated[PathSetting | None, _DECOMPOSED] = None
    steerable_offset: Annotated[Fraction, _DECOMPOSED, _FILTERS] = 0
    gabor_weight: Annotated[Fraction, _DECOMPOSED, _FILTERS] = 1
    alpha: Annotated[Weight, _STRUCTURED] = 1.1
    beta: Annotated[Positive, _STRUCTURED] = 0.07
    tree_scales: Annotated[tuple[Positive, ...], _STRUCTURED] = (300, 600, 2000)
    sparsity: Annotated[Positive, require_value("decomposition.model", "robust-pca")] = 0.1
    growth: Annotated[Annotated[float, Meta(ge=1, le=4)] | None, _DECOMPOSED] = 2.2
    tolerance: Annotated[float, Meta(ge=1e-6, le=0.5), _DECOMPOSED] = 0.04


class Finish(Section, frozen=True):
    """How the sparse part is converted to a saliency value for each region."""

    saturate: Annotated[float, Meta(ge=0, le=0.5), _DECOMPOSED] = 0
    propagate: bool = False
    background_level: Annotated[Fraction, _PROPAGATED] = 0.8
    foreground_weight: Annotated[float, Meta(ge=0.1, le=1000), _PROPAGATED] = 1000
    smoothness: Annotated[float, Meta(ge=0.1, le=100), _PROPAGATED] = 1
    otsu_factor: Annotated[float, Meta(ge=0.5, le=2), _PROPAGATED] = 1
    prior_share: Annotated[Fraction, _DECOMPOSED] = 0


class TrainTransform(Section, frozen=True):
    """The settings of `train-transform`."""

    objective: Literal["decomposition", "contrast", "paper"] = "decomposition"
    shape: Literal["diagonal", "full"] = "full"
    gamma: Weight = 0.3
    step: Annotated[float, Meta(ge=1e-5, le=1)] = 0.05
    steps: Annotated[int, Meta(ge=1, le=100_000)] = 400
    validation: Annotated[float, Meta(ge=0, le=0.9)] = 0.2
    seed: Seed = 0


class TrainPrior(Section, frozen=True):
    """The settings of `train-prior`."""

    hidden: Annotated[int, Meta(ge=2, le=512)] = 48
    epochs: Annotated[int, Meta(ge=1, le=1000)] = 4
    validation: Annotated[float, Meta(ge=0, le=0.9)] = 0.1
    seed: Seed = 0


Deviation = Annotated[float, Meta(ge=0.001, le=1)]


class Network(Section, frozen=True):
    weights: PathSetting = BUNDLED
    backbone: PathSetting | None = None
    quality: Literal["fast", "standard", "high"] = "standard"
    device: Annotated[str, Meta(min_length=1, description="a name such as cpu or cuda")] = "cpu"
    # The rest describe a third-party network. The defaults are U²-Net's.
    side: Annotated[int, Meta(ge=32, le=4096)] | None = None
    white: Literal["brightest", "fixed"] = "brightest"
    mean: tuple[Fraction, ...] = (0.485, 0.456, 0.406)
    std: tuple[Deviation, ...] = (0.229, 0.224, 0.225)
    activation: Literal["identity", "sigmoid"] = "identity"
    stretch: bool = True

    def __post_init__(self) -> None:
        if len(self.mean) != 3 or len(self.std) != 3:
            raise ValueError("network.mean and network.std take three numbers, for R, G and B")


class TrainNet(Section, frozen=True):
    from_scratch: bool = False
    teacher: Weight = 0
    unlabelled: PathSetting | None = None
    labeller: PathSetting = BUNDLED
    generated: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    textures: PathSetting | None = None
    cutouts: PathSetting | None = None
    side: Annotated[int, Meta(ge=160, le=640, multiple_of=32)] | None = None
    epochs: Annotated[int, Meta(ge=1, le=10_000)] = 10
    batch_size: Annotated[int, Meta(ge=2, le=1024)] = 16
    learning_rate: Annotated[float, Meta(ge=1e-7, le=0.1)] = 0.0003
    validation: Annotated[float, Meta(ge=0, le=0.9)] = 0.05
    seed: Seed = 0


class Refiner(Section, frozen=True):
    """Which refiner `extract` runs, and `train-refiner` starts from."""

    weights: Annotated[PathSetting, require_value("extract.rule", "matte")] = BUNDLED


class TrainRefiner(Section, frozen=True):
    """The settings of `train-refiner`."""

    from_scratch: bool = False
    true_mattes: bool = False
    composites: Fraction = 0.67
    generated: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    steps: Annotated[int, Meta(ge=1, le=10_000_000)] = 2000
    batch_size: Annotated[int, Meta(ge=1, le=1024)] = 9
    learning_rate: Annotated[float, Meta(ge=1e-7, le=0.1)] = 0.0005
    validation: Annotated[float, Meta(ge=0, le=0.9)] = 0.05
    seed: Seed = 0


LOW_CONFIDENCE = 0.85
"""A cut-out below this confidence is counted in the run's summary, and marked for review."""
_DEFAULT_MARGIN = 0.05
_MAX_RADIUS = 1000


class Extract(Section, frozen=True):
    """docs/extract.md gives the meaning of each key."""

    maps: PathSetting | None = None
    map_pattern: Annotated[str, Precondition("--maps", attrgetter("extract.maps"))] = "*"
    rule: Literal["matte", "segments", "pixels", "level"] = "matte"
    level: Annotated[
        Fraction, Precondition("--rule level", lambda config: config.extract.rule == "level")
    ] = 0.5
    hard_edges: bool = False
    grow: Annotated[int, Meta(ge=-_MAX_RADIUS, le=_MAX_RADIUS)] = 0
    feather: Annotated[int, Meta(ge=0, le=_MAX_RADIUS)] = 0
    outline: Annotated[str, Meta(description="PIXELS,COLOR, as in 12,white")] | None = None
    background: (
        Annotated[
            str, Meta(min_length=1, description="a keyword or a color ('#ff8800' needs quotes)")
        ]
        | None
    ) = None
    background_image: PathSetting | None = None
    shadow: bool = False
    crop: bool = False
    margin: Annotated[float, Meta(ge=0, le=10)] = _DEFAULT_MARGIN
    fill: Annotated[float, Meta(ge=0.05, le=1)] | None = None
    aspect: Annotated[float, Meta(ge=0.05, le=20)] | None = None
    size: tuple[str, ...] = ()
    objects: Literal["all", "largest", "each"] = "all"
    show: Literal["cutout", "mask", "overlay", "background"] = "cutout"
    format: Literal["png", "webp", "jpeg"] = "png"
    quality: Annotated[int, Meta(ge=1, le=100)] = 92
    max_bytes: Annotated[int, Meta(ge=1, le=2**40)] | None = None
    srgb: bool = False
    min_confidence: Fraction = 0

    def __post_init__(self) -> None:
        for width, height in self.sizes:
            if (
                self.aspect
                and width
                and height
                and abs(width - self.aspect * height) > max(1, self.aspect)
            ):
                raise ValueError(f"--size {width}x{height} has another shape than --aspect")
        if self.fill and self.margin != _DEFAULT_MARGIN:
            raise ValueError("--fill and --margin both set the space around the object; give one")
        if self.keeps_background and not self.is_cropped:
            raise ValueError("--background keep crops the image; give --size, --aspect or --crop")
        if self.keeps_background and self.shadow:
            raise ValueError("--shadow needs a new background, and --background keep has none")
        outline_width = self.parse_outline()[0]
        if self.keeps_background and (self.grow or self.feather or outline_width):
            raise ValueError("--grow, --feather and --outline do not apply to --background keep")
        if self.keeps_background and self.show == "background":
            raise ValueError("--show background removes the object, and --background keep keeps it")
        if self.hard_edges and self.feather:
            raise ValueError("--feather softens the edges that --hard-edges asks for; give one")
        if outline_width and self.show == "overlay":
            raise ValueError("--outline does not apply to --show overlay, which has its own")

    def parse_outline(self) -> tuple[int, str]:
        """Return the width, 0 if there is no outline, and the color, which defaults to white."""
        if self.outline is None:
            return 0, "white"
        width, _, color = (part.strip().lower() for part in self.outline.partition(","))
        if not (re.fullmatch(r"\d{1,4}", width) and 1 <= int(width) <= _MAX_RADIUS):
            raise ValueError(
                f"--outline is PIXELS,COLOR with 1 to {_MAX_RADIUS} pixels, as in 12,white; "
                f"not {self.outline!r:.60}"
            )
        return int(width), color or "white"

    @property
    def sizes(self) -> list[Size]:
        """The distinct values of `size`, as width and height. A free one is 0."""
        return list(dict.fromkeys(map(_parse_size, self.size)))

    @property
    def is_cropped(self) -> bool:
        """Whether the output is a frame around the object, rather than the whole image."""
        return bool(self.crop or self.fill or self.aspect or self.size)

    @property
    def background_name(self) -> str:
        """`transparent`, `blur`, `keep`, `image` or a color."""
        if self.background_image:
            return "image"
        defaults_to_white = self.format == "jpeg" or self.rule == "pixels"
        return (
            (self.background or ("white" if defaults_to_white else "transparent")).strip().lower()
        )

    @property
    def keeps_background(self) -> bool:
        """Whether the output is a thumbnail: a crop of the original image."""
        return self.background_name == "keep"

    def list_suffixes(self, number: int = 1) -> list[str]:
        """Return the file name suffixes of object `number` (from 1), one for each size."""
        prefix = f"-{number}" if self.objects == "each" else ""
        sizes = [f"-{width or ''}x{height or ''}" for width, height in self.sizes]
        extension = self.format.replace("jpeg", "jpg")
        return [f"{prefix}{size}.{extension}" for size in (sizes if len(sizes) > 1 else [""])]


def _parse_size(text: str) -> Size:
    match = re.fullmatch(r"\s*([1-9]\d{0,5})?\s*[xX\u00d7]\s*([1-9]\d{0,5})?\s*", text)
    if not (match and any(match.groups())):
        raise ValueError(
            f"--size is WIDTHxHEIGHT in pixels, as in 1600x1200, 1600x or x1200; not {text!r:.60}"
        )
    return int(match[1] or 0), int(match[2] or 0)


MAX_GRID_ROWS = 50
"""A grid of this many rows already fills several pages."""

MetricName = Literal[
    "max_f",
    "mean_f",
    "adaptive_f",
    "weighted_f",
    "mae",
    "s_measure",
    "max_e",
    "ssim",
    "max_f_of_means",
    "adaptive_precision",
    "adaptive_recall",
    "mean_e",
    "adaptive_e",
    "iou",
    "auc",
    "dice",
    "boundary_iou",
    "boundary_f",
    "sad",
    "mse",
    "gradient",
    "connectivity",
    "mba",
    "hce",
    "default",
    "boundary",
    "matting",
    "all",
]
"""The name of each metric, followed by four names of groups of metrics."""


class Dataset(Section, frozen=True):
    """A directory of ground-truth masks, and a directory of maps for each method name."""

    truth: PathSetting
    maps: dict[str, PathSetting]
    photos: PathSetting | None = None


class Evaluate(Section, frozen=True):
    """docs/evaluate.md gives the meaning of each key."""

    datasets: dict[str, Dataset] = field(default_factory=dict)
    measures: tuple[MetricName, ...] = ()
    map_patterns: tuple[str, ...] = ()
    allow_missing: bool = False
    baselines: bool = True
    by_folder: bool = False
    plots: bool = True
    style: PathSetting | None = None
    grid: tuple[str, ...] = ()
    grid_rows: Annotated[int, Meta(ge=0, le=MAX_GRID_ROWS)] = 6
    latex_measures: tuple[MetricName, ...] = ()
    reference: str | None = None
    resamples: Annotated[int, Meta(ge=100, le=100_000)] = 1000
    seed: Seed = 0
    expect: PathSetting | None = None
    tolerance: Weight = 0.001
    only_worse: bool = False


class Benchmark(Section, frozen=True):
    """docs/benchmark.md gives the meaning of each key. A dataset or a method is `[NAME=]VALUE`."""

    datasets: tuple[NamedPath, ...] = ()
    methods: tuple[NamedPath, ...] = ()
    sweep: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    select_on: NamedPath | None = None
    photos: bool = False


class Config(Section, frozen=True):
    method: str
    implementation: str
    """The module below `saliency_cli.models` that computes the map. The preset names it."""
    version: Annotated[
        int, Meta(ge=2, le=2, description="2 (a later version needs an upgrade of saliency-cli)")
    ] = 2
    input: Input = Input()
    masks: Masks = Masks()
    regions: Regions = Regions()
    features: Features = Features()
    priors: Priors = field(default_factory=Priors)
    decomposition: Decomposition = Decomposition()
    finish: Finish = Finish()
    edges: Edges = Edges()
    network: Network = Network()
    refiner: Refiner = Refiner()
    extract: Extract = Extract()
    evaluate: Evaluate = field(default_factory=Evaluate)
    benchmark: Benchmark = field(default_factory=Benchmark)
    train_transform: TrainTransform = TrainTransform()
    train_prior: TrainPrior = TrainPrior()
    train_net: TrainNet = TrainNet()
    train_refiner: TrainRefiner = TrainRefiner()
