"""Measure how much simulated strokes improve the cut-outs that fail.

MAPS holds the output of `saliency detect IMAGES`. The simulated user draws the skeleton of the core
of the largest error, sees the result, and repeats. The IoU is that of `extract`'s final alpha.
"""

from pathlib import Path

import click
import cv2
import numpy as np
from command_line import INPUT_DIRECTORY
from skimage.morphology import skeletonize
from validation_images import compute_iou, list_pairs, list_validation_pairs, read_sample

from saliency_cli import extract
from saliency_cli.arrays import ColorImage, Mask

MAX_FAILURE_IOU = 0.75
STROKE_COUNT = 3
_CORE_DEPTH = 0.5
"""The core of a region is farther from its edge than this fraction of the largest such distance."""
_BRUSH = np.ones((3, 3), np.uint8)
_KEEP, _ERASE = (255, 255, 255, 255), (0, 0, 0, 255)


def find_largest_component(mask: Mask) -> Mask:
    """Return the largest connected component of `mask`, which may be empty."""
    labels = cv2.connectedComponents(mask.view(np.uint8))[1]
    return mask & (labels == np.bincount(labels[mask], minlength=1).argmax())


def simulate_stroke(region: Mask) -> Mask:
    """Return the pixels of one stroke inside `region`: the skeleton of its core, 3 pixels wide."""
    padded = np.pad(region, 1).view(np.uint8)
    depth = cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
    skeleton = skeletonize(find_largest_component(depth > _CORE_DEPTH * depth.max()))
    return region & (cv2.dilate(skeleton.view(np.uint8), _BRUSH) > 0)


def paint_largest_error(strokes: ColorImage, mask: Mask, ground_truth: Mask) -> None:
    """Add to the RGBA `strokes` one stroke on the largest error of `mask`."""
    missing, extra = map(find_largest_component, (ground_truth & ~mask, mask & ~ground_truth))
    region, color = (missing, _KEEP) if missing.sum() > extra.sum() else (extra, _ERASE)
    strokes[simulate_stroke(region)] = color


def measure_image(image: ColorImage, ground_truth: Mask, map_path: Path) -> list[float] | None:
    """Return the IoUs after 0 to STROKE_COUNT strokes, or None if the cut-out does not fail.

    Two more values follow: the fraction of the object that a keep and an erase stroke change if
    they lie on a region that is already right.
    """

    def extract_mask(strokes: ColorImage | None) -> Mask:
        return np.asarray(extract(image, saliency=map_path, show="mask", strokes=strokes)) > 127

    first_mask = mask = extract_mask(None)
    ious = [compute_iou(mask, ground_truth)]
    if ious[0] >= MAX_FAILURE_IOU or not ground_truth.any():
        return None
    strokes = np.zeros((*mask.shape, 4), np.uint8)
    for _ in range(STROKE_COUNT):
        paint_largest_error(strokes, mask, ground_truth)
        mask = extract_mask(strokes)
        ious.append(compute_iou(mask, ground_truth))
    changes = []
    for region, color in (first_mask & ground_truth, _KEEP), (~first_mask & ~ground_truth, _ERASE):
        strokes[:] = 0
        strokes[simulate_stroke(find_largest_component(region))] = color
        change = (extract_mask(strokes) != first_mask).sum() / ground_truth.sum()
        changes.append(change if region.any() else np.nan)
    return ious + changes


@click.command(help=__doc__)
@click.argument("images", type=INPUT_DIRECTORY)
@click.argument("masks", type=INPUT_DIRECTORY)
@click.argument("maps", type=INPUT_DIRECTORY)
@click.option("--validation", is_flag=True, help="Use only the validation images of DUTS-TR.")
@click.option("--limit", type=click.IntRange(1), help="Use only the first N images.")
def main(images: Path, masks: Path, maps: Path, validation: bool, limit: int | None) -> None:
    pairs = (list_validation_pairs if validation else list_pairs)(images, masks)[:limit]
    results = (measure_image(*read_sample(pair), maps / f"{pair[0].stem}.png") for pair in pairs)
    rows = np.array(list(filter(None, results)))
    click.echo(f"{len(rows)} of {len(pairs)} images have an IoU under {MAX_FAILURE_IOU}")
    if not len(rows):
        return
    ious, changes = rows[:, :-2].mean(axis=0), np.nanmedian(rows[:, -2:], axis=0)
    for stroke_count, iou in enumerate(ious):
        click.echo(f"{stroke_count} strokes: mean IoU {iou:.3f} ({iou - ious[0]:+.3f})")
    for name, change in zip(("keep", "erase"), changes, strict=True):
        click.echo(f"a needless {name} stroke changes {change:.2%} of the object, at the median")


if __name__ == "__main__":
    main()
