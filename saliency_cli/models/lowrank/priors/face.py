"""The face prior: faces are salient. The detector is the LBP cascade that scikit-image bundles."""

from functools import cache
from importlib.resources import files
from typing import Any

import cv2
import numpy as np

from saliency_cli.arrays import ColorImage, FloatArray, resize_image
from saliency_cli.config.schema import Priors
from saliency_cli.geometry import get_size
from saliency_cli.models.lowrank.priors.location import compute_gaussian
from saliency_cli.models.lowrank.regions.frame import scale_to_area
from saliency_cli.models.lowrank.scene import Scene
from saliency_cli.models.lowrank.weights import Weights

_DETECTION_AREA, _CASCADE_WINDOW_SIZE = 160 * 120, 24
"""At these sizes, the smallest detectable face is a fifth of the image's height."""


def compute_prior(scene: Scene, settings: Priors, weights: Weights) -> FloatArray:
    """Return p_f: the maximum of the faces' Gaussians, above a floor. With no face, it is 1."""
    region_centers, face_centers = scene.regions.centres, _detect_faces(scene.view.rgb)
    if not len(face_centers):
        return np.ones(len(region_centers), np.float32)
    gaussians = compute_gaussian(region_centers[:, None] - face_centers, settings.face_sigma)
    return settings.face_floor + (1 - settings.face_floor) * gaussians.max(axis=1)


def _detect_faces(rgb: ColorImage) -> FloatArray:
    """Return the centers (faces, 2) of frontal faces, as fractions of the width and the height."""
    size = scale_to_area(get_size(rgb), _DETECTION_AREA)
    faces = _load_cascade().detect_multi_scale(
        resize_image(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size),
        scale_factor=1.25,
        step_ratio=1.2,
        min_size=(_CASCADE_WINDOW_SIZE, _CASCADE_WINDOW_SIZE),
        max_size=(min(size), min(size)),
        min_neighbor_number=3,
    )
    centers = [(face["c"] + face["width"] / 2, face["r"] + face["height"] / 2) for face in faces]
    return np.reshape(centers, (-1, 2)) / size


@cache
def _load_cascade() -> Any:
    from skimage.feature import Cascade

    # Threads may share a cascade. `skimage.data` is avoided, since it may create a cache directory.
    return Cascade(str(files("skimage") / "data" / "lbpcascade_frontalface_opencv.xml"))
