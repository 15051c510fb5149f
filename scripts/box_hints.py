"""Measure how well a loose hint box selects the object in one of two images placed side by side.

IMAGES and MASKS are the directories of DUTS-TR. Only its validation images are used.
"""

from collections.abc import Iterator, Sequence
from itertools import batched, islice
from pathlib import Path

import click
import cv2
import numpy as np
from command_line import INPUT_DIRECTORY
from validation_images import PathPair, Sample, compute_iou, list_validation_pairs, read_sample

from saliency_cli import Session
from saliency_cli.arrays import Array, resize_image

_MARGIN_RANGE = (0.05, 0.25)
"""The margin at each edge of a box, as a fraction of the object's width or height."""


def generate_hinted_samples(
    pairs: Sequence[PathPair], count: int
) -> Iterator[tuple[Sample, Array]]:
    """Yield up to `count` samples of two images side by side, with the mask of only one.

    Each comes with a box (x_min, y_min, x_max, y_max) that may extend into the other image.
    """
    rng = np.random.default_rng(0)
    batches = islice(batched(pairs, 2, strict=False), min(count, len(pairs) // 2))
    for index, batch in enumerate(batches):
        (image, mask), (distractor, _) = map(read_sample, batch)
        distractor_width = round(distractor.shape[1] * len(image) / len(distractor))
        distractor = resize_image(distractor, (distractor_width, len(image)))
        order = 1 if index % 2 else -1
        image = np.hstack([image, distractor][::order])
        mask = np.hstack([mask, np.zeros(distractor.shape[:2], bool)][::order])
        if mask.any():
            x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
            margins = rng.uniform(*_MARGIN_RANGE, 4) * (-width, -height, width, height)
            box = np.array([x, y, x + width, y + height]) + margins
            yield (image, mask), np.clip(box, 0, np.tile(mask.shape[::-1], 2))


@click.command(help=__doc__)
@click.argument("images", type=INPUT_DIRECTORY)
@click.argument("masks", type=INPUT_DIRECTORY)
@click.option("--method", help="One of `saliency methods`.")
@click.option("--pairs", "pair_count", default=1000, help="The maximum number of image pairs.")
def main(images: Path, masks: Path, method: str | None, pair_count: int) -> None:
    session = Session(method)
    samples = generate_hinted_samples(list_validation_pairs(images, masks), pair_count)
    ious = [
        compute_iou(np.asarray(session.extract(image, hints=box, show="mask")) > 127, mask)
        for (image, mask), box in samples
    ]
    click.echo(f"{session.config.method}: mean IoU {np.mean(ious):.3f} on {len(ious)} pairs")


if __name__ == "__main__":
    main()
