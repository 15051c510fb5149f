"""Symlink the images and masks that resemble MSRA's: a mid-sized object with distinct colors."""

from pathlib import Path

import click
import cv2
import numpy as np
from command_line import INPUT_DIRECTORY, OUTPUT_DIRECTORY
from dataset_layouts import link_pairs
from validation_images import list_pairs

_MIN_AREA_FRACTION, _MAX_AREA_FRACTION = 0.06, 0.36
_MAX_COLOR_OVERLAP = 0.3
"""The Bhattacharyya coefficient of the object's and the background's color histograms."""


def has_distinct_object(image_path: Path, mask_path: Path) -> bool:
    """Return whether the object is mid-sized, and its colors differ from the background's.

    The histograms have 6 x 6 x 6 bins, and are computed at a quarter of the image's size.
    """
    image = cv2.imread(image_path, cv2.IMREAD_REDUCED_COLOR_4)
    mask = cv2.resize(cv2.imread(mask_path, cv2.IMREAD_GRAYSCALE), image.shape[1::-1]) > 128
    if not _MIN_AREA_FRACTION < mask.mean() < _MAX_AREA_FRACTION:
        return False
    foreground, background = (
        cv2.calcHist([image], [0, 1, 2], region.view(np.uint8), [6] * 3, [0, 256] * 3)
        / region.sum()
        for region in (mask, ~mask)
    )
    return bool(np.sqrt(foreground * background).sum() < _MAX_COLOR_OVERLAP)


@click.command(help=__doc__)
@click.argument("images", type=INPUT_DIRECTORY)
@click.argument("masks", type=INPUT_DIRECTORY)
@click.argument("output_directory", type=OUTPUT_DIRECTORY)
def main(images: Path, masks: Path, output_directory: Path) -> None:
    pairs = {pair[0].stem: pair for pair in list_pairs(images, masks) if has_distinct_object(*pair)}
    link_pairs(pairs, output_directory)


if __name__ == "__main__":
    main()
