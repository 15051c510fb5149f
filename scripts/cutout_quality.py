"""Score the alphas from `saliency extract --show mask` against ground-truth masks or mattes.

For each directory in ALPHAS, print one CSV row: means over its images, and then worst cases.
"""

from pathlib import Path

import click
import numpy as np
from command_line import INPUT_DIRECTORY
from scipy.ndimage import binary_fill_holes
from validation_images import MASK_THRESHOLD, MAX_MEGAPIXELS

from saliency_cli.arrays import Mask, resize_image
from saliency_cli.evaluation.metrics.boundary import compute_boundary_f
from saliency_cli.geometry import get_size
from saliency_cli.io.masks import read_map, read_map_or_mask, read_mask
from saliency_cli.training.refiner.outline_errors import OutlineErrors, compute_outline_errors

_BOUNDARY_TOLERANCE = 2
"""In pixels."""


def compare_with_threshold(mask_path: Path, map_path: Path, alpha_path: Path) -> dict[str, float]:
    """Return the IoU and boundary F of a map thresholded at twice its mean, and of its cut-out."""
    ground_truth = read_mask(mask_path, MAX_MEGAPIXELS, MASK_THRESHOLD)
    saliency, alpha = (read_map(path, MAX_MEGAPIXELS) for path in (map_path, alpha_path))
    threshold = np.clip(2 * saliency.mean(), 1, max(saliency.max(), 1))
    map_iou, map_boundary_f = _score_mask(saliency >= threshold, ground_truth)
    cutout_iou, cutout_boundary_f = _score_mask(alpha > 127, ground_truth)
    return {
        "twice_mean_iou": map_iou,
        "cutout_iou": cutout_iou,
        "twice_mean_boundary_f": map_boundary_f,
        "cutout_boundary_f": cutout_boundary_f,
    }


def _score_mask(prediction: Mask, ground_truth: Mask) -> tuple[float, float]:
    """Return the IoU, which is 0 for two empty masks, and the boundary F."""
    iou = (prediction & ground_truth).sum() / max((prediction | ground_truth).sum(), 1)
    return iou, compute_boundary_f(prediction, ground_truth, tolerance=_BOUNDARY_TOLERANCE)


def score_alpha(mask_path: Path, alpha_path: Path, map_path: Path | None) -> list[float]:
    """Return the IoU, the boundary F, the outline errors, and two fractions.

    The first is of the mask's enclosed background, where alpha is over 0.5. The second is of the
    pixels that the map and the ground truth both put over 0.9, where alpha is under 0.5.
    """
    alpha, matte = read_map(alpha_path, MAX_MEGAPIXELS), read_map_or_mask(mask_path, MAX_MEGAPIXELS)
    matte = resize_image(matte, get_size(alpha))
    mask, cutout = matte > MASK_THRESHOLD, alpha > 127
    holes = binary_fill_holes(mask) & ~mask
    filled, erased = cutout[holes].sum() / max(holes.sum(), 1), np.nan
    if map_path:
        confirmed = np.minimum(read_map(map_path, MAX_MEGAPIXELS), matte) > 0.9 * 255
        erased = (~cutout[confirmed]).sum() / max(confirmed.sum(), 1)
    return [*_score_mask(cutout, mask), *compute_outline_errors(alpha, matte), filled, erased]


@click.command(help=__doc__)
@click.argument("ground_truth", type=INPUT_DIRECTORY)
@click.argument("alphas", type=INPUT_DIRECTORY, nargs=-1, required=True)
@click.option("--maps", type=INPUT_DIRECTORY, help="The maps from `detect`, for max_erased.")
@click.option("--pattern", default="*", help="The names of the images to score.")
@click.option("--per-image", is_flag=True, help="Also print a row for each image.")
def main(
    ground_truth: Path, alphas: tuple[Path, ...], maps: Path | None, pattern: str, per_image: bool
) -> None:
    mask_paths = {
        path.relative_to(ground_truth).with_suffix(""): path for path in ground_truth.rglob("*.*")
    }
    columns = ["iou", "boundary_f", *OutlineErrors._fields, "min_iou", "max_filled", "max_erased"]
    print("alphas", "images", *columns, sep=",")
    for directory in alphas:
        rows = {}
        for path in sorted(directory.rglob(f"{pattern}.png")):
            name = path.relative_to(directory)
            rows[path] = [score_alpha(mask_paths[name.with_suffix("")], path, maps and maps / name)]
        total = {directory: [row for (row,) in rows.values()]}
        for path, group in ((rows if per_image else {}) | total).items():
            scores = np.array(group)
            values = [*scores[:, :-2].mean(0), scores[:, 0].min(), *scores[:, -2:].max(0)]
            print(path, len(group), *(f"{value:.4f}" for value in values), sep=",")


if __name__ == "__main__":
    main()
