"""Represent an image as regions with features: the input of the priors and the decomposition."""

from typing import NamedTuple

from saliency_cli.arrays import FloatArray, GrayImage
from saliency_cli.config.schema import Config
from saliency_cli.geometry import get_size
from saliency_cli.io.image import InputImage
from saliency_cli.models.lowrank.features import apply_filter_banks, compute_region_features
from saliency_cli.models.lowrank.regions import Regions, segment_regions
from saliency_cli.models.lowrank.regions.frame import View, create_view
from saliency_cli.models.lowrank.regions.graph import RegionGraph


class Scene(NamedTuple):
    """An image as N regions.

    Attributes:
        view: The resized image, without its frame.
        lab: (h, w, 3) CIE Lab at the size of the labels, with L times `regions.lightness_weight`.
        regions: The over-segmentation of `view`.
        features: F, (N, D).
        graph: The color distances and the links between the regions.
    """

    view: View
    lab: FloatArray
    regions: Regions
    features: FloatArray
    graph: RegionGraph

    def reduce_map_by_region(self, gray: GrayImage, mode: str = "mean") -> FloatArray:
        """Return (N,) in [0, 1]: each region's "mean" or "center" value in a whole-image map."""
        cropped = self.view.crop_and_resize_map(gray, get_size(self.regions.coarse_labels))
        return self.regions.reduce_map_by_region(cropped, mode)


def build_scene(image: InputImage, config: Config) -> Scene:
    """Filter `image`, over-segment it, and average over each region (Shen and Wu, 3.1 and 3.2)."""
    view = create_view(image, remove_frame=config.regions.remove_frame)
    responses = apply_filter_banks(view.rgb, config.features)
    lab, regions = segment_regions(view.rgb, responses.gabor[0], config.regions)
    features = compute_region_features(responses, regions, config.features)
    graph = RegionGraph(regions, regions.means(lab), config.regions.color_scale)
    return Scene(view, lab, regions, features, graph)
