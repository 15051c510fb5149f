import numpy as np
import pytest

from saliency_cli.models.lowrank.propagation import propagate
from saliency_cli.models.lowrank.regions import Regions
from saliency_cli.models.lowrank.regions.graph import RegionGraph
from saliency_cli.segmentation.cells import create_grid_labels

IS_OBJECT = np.pad(np.ones((7, 7), bool), 4).ravel()


def propagate_on_grid(background_saliency, **options):
    """Propagate on a 15 x 15 grid with a 7 x 7 object, whose central region has saliency 0."""
    colors = np.random.default_rng(0).normal(40 * IS_OBJECT[:, None], 1, (225, 3)).astype("f4")
    graph = RegionGraph(Regions(create_grid_labels((15, 15), 2), (15, 15)), colors, 0.1)
    saliency = np.where(IS_OBJECT, 1, background_saliency).astype("f4")
    saliency[112] = 0
    return propagate(saliency, np.ones((225, 53), "f4"), graph, **options)


@pytest.mark.parametrize("smoothness", [1, 4])
def test_propagation_fills_object_and_suppresses_background(smoothness):
    saliency = propagate_on_grid(0.3, smoothness=smoothness)
    assert saliency[IS_OBJECT].min() > 0.8 and saliency[~IS_OBJECT].max() < 0.1


def test_bright_map_has_seeds_at_high_otsu_factor():
    saliency = propagate_on_grid(0.8, otsu_factor=1.3)
    assert saliency[IS_OBJECT].min() > 0.8 and saliency[~IS_OBJECT].max() < 0.1
