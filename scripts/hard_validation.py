"""Write a harder validation set, made from DUTS-TR's held-out pairs, into OUTPUT_DIRECTORY.

Methods rarely fail on DUTS-TR itself, where each image has one clear object. Of every five images,
four are made harder, as a snapshot would be.
"""

from pathlib import Path

import click
import cv2
import numpy as np
from command_line import INPUT_DIRECTORY, OUTPUT_DIRECTORY
from PIL import Image
from validation_images import Sample, list_validation_pairs, read_sample

from saliency_cli.arrays import resize_image
from saliency_cli.geometry import get_size, scale_size


def augment_sample(sample: Sample, distractor: Sample, rng: np.random.Generator) -> Sample:
    """Return `sample` unchanged, cropped, zoomed out, dimmed, or with `distractor`'s object."""
    index = rng.integers(5)
    if index == 4:
        return sample
    if index == 0:
        return _paste_behind_object(sample, distractor, rng)
    return (_crop_randomly, _zoom_out, _blur_and_dim)[index - 1](sample, rng)


def _paste_behind_object(sample: Sample, distractor: Sample, rng: np.random.Generator) -> Sample:
    image, mask = sample
    size = scale_size(get_size(distractor[0]), max(mask.shape) * rng.uniform(0.3, 0.7))
    x, y = rng.uniform(-0.2, 0.8, 2) * get_size(mask)
    translation = np.array([[1, 0, x], [0, 1, y]])
    colors, alpha = (
        cv2.warpAffine(resize_image(layer, size), translation, get_size(mask))
        for layer in (distractor[0], distractor[1].astype(np.float32))
    )
    alpha = cv2.GaussianBlur(alpha, (0, 0), 0.7) * ~mask
    return cv2.blendLinear(colors, image, alpha, 1 - alpha), mask


def _crop_randomly(sample: Sample, rng: np.random.Generator) -> Sample:
    image, mask = sample
    shape = (rng.uniform(0.4, 0.7, 2) * mask.shape).astype(int)
    top, left = rng.integers(0, mask.shape - shape)
    window = np.s_[top : top + shape[0], left : left + shape[1]]
    return image[window].copy(), mask[window]


def _zoom_out(sample: Sample, rng: np.random.Generator) -> Sample:
    """Pad the image with reflections of its background, from which the object is removed."""
    image, mask = sample
    padding = (rng.uniform(0.1, 0.6, 4) * np.repeat(mask.shape, 2)).astype(int).tolist()
    dilated_mask = cv2.dilate(mask.view(np.uint8), np.ones((9, 9)))
    shifted_image = np.roll(image, np.array(mask.shape) // 2, (0, 1))
    background = np.where(dilated_mask[..., None], cv2.blur(shifted_image, (41, 41)), image)
    padded_image = cv2.copyMakeBorder(background, *padding, cv2.BORDER_REFLECT)
    top, bottom, left, right = padding
    padded_image[top:-bottom, left:-right] = image
    return padded_image, np.pad(mask, ((top, bottom), (left, right)))


def _blur_and_dim(sample: Sample, rng: np.random.Generator) -> Sample:
    image, mask = sample
    small_image = resize_image(image, scale_size(get_size(image), rng.uniform(80, 200)))
    dim_image = small_image * rng.uniform(0.15, 0.6) + rng.normal(0, 4, small_image.shape)
    return resize_image(dim_image.clip(0, 255).astype(np.uint8), get_size(image)), mask


@click.command(help=__doc__)
@click.argument("images", type=INPUT_DIRECTORY)
@click.argument("masks", type=INPUT_DIRECTORY)
@click.argument("output_directory", type=OUTPUT_DIRECTORY)
def main(images: Path, masks: Path, output_directory: Path) -> None:
    rng, pairs = np.random.default_rng(0), list_validation_pairs(images, masks)
    for name in ("images", "masks"):
        (output_directory / name).mkdir(parents=True)
    for index, pair in enumerate(pairs):
        image, mask = augment_sample(read_sample(pair), read_sample(pairs[index - 1]), rng)
        if mask.any():
            Image.fromarray(image).save(output_directory / "images" / pair[0].name, quality=95)
            Image.fromarray(mask).save(output_directory / "masks" / pair[1].name)


if __name__ == "__main__":
    main()
