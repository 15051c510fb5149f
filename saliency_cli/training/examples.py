"""Training examples: images paired with their masks or boxes, and the validation split."""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from saliency_cli.arrays import GrayImage
from saliency_cli.batch.discover import ImageFinder, InputFile
from saliency_cli.batch.file_lists import match_names
from saliency_cli.batch.pairing import FileIndex
from saliency_cli.config.schema import Config
from saliency_cli.errors import FileError, UsageError, format_truncated_list
from saliency_cli.geometry import Box, get_size
from saliency_cli.io.box_files import read_boxes
from saliency_cli.io.image import InputImage, load_image
from saliency_cli.io.masks import read_mask
from saliency_cli.log import log_warning

_MIN_LONG_EDGE = 512
"""A larger image may be decoded at a reduced scale, down to this many pixels."""


@dataclass(frozen=True)
class Example:
    """An image file with a mask file, or with boxes in pixels of the upright image."""

    image_path: Path
    mask_path: Path | None = None
    boxes: tuple[Box, ...] = ()

    def load_image_and_mask(self, config: Config) -> tuple[InputImage, GrayImage]:
        """Return the image and its uint8 mask of 0 and 255. They may differ in scale.

        Raise FileError if a file is unreadable, or if the ground truth does not fit the image.
        """
        max_megapixels = config.input.max_megapixels
        image = load_image(self.image_path, max_megapixels, min_long_edge=_MIN_LONG_EDGE)
        if self.mask_path is None:
            return image, self._rasterize_boxes(image)
        try:
            mask = read_mask(self.mask_path, max_megapixels, config.masks.level)
        except FileError as error:
            raise FileError(f"its mask {self.mask_path}: {error}") from error
        (width, height), (mask_width, mask_height) = image.size, get_size(mask)
        if not 0.9 < mask_width * height / (mask_height * width) < 1.1:
            raise FileError(
                f"the upright image is {width}x{height}, but its mask is {mask_width}x{mask_height}"
            )
        return image, mask * np.uint8(255)

    def _rasterize_boxes(self, image: InputImage) -> GrayImage:
        mask = np.zeros(image.pixels.shape[:2], np.uint8)
        scale, (width, height) = len(mask) / image.size[1], image.size
        for box in self.boxes:
            if box.x_min >= width or box.y_min >= height:
                raise FileError(f"the box {tuple(box)} lies outside its {width}x{height} pixels")
            mask[Box(*(round(coordinate * scale) for coordinate in box)).slices] = 255
        return mask


def is_held_out(image_path: Path, validation_fraction: float) -> bool:
    """Return whether the image is in a validation set of about `validation_fraction` of all images.

    Only the file's stem decides, so an image stays in its set when the dataset grows.
    """
    checksum = zlib.crc32(image_path.stem.encode(errors="surrogateescape"))
    return checksum < validation_fraction * 2**32


def list_examples(
    image_directory: Path,
    mask_directory: Path | None,
    box_path: Path | None,
    config: Config,
) -> list[Example]:
    """Pair each image with its mask in `mask_directory`, or its rows in the CSV file `box_path`.

    Exactly one of the two must be given. `config.masks.pattern` selects the mask files.
    """
    finder = ImageFinder()
    images = finder.find_images([image_directory])
    for directory, reason in finder.unreadable.items():
        log_warning(f"{directory}: {reason}")
    if mask_directory and not box_path:
        return _pair_with_masks(images, mask_directory, config.masks.pattern)
    if box_path and not mask_directory:
        return _pair_with_boxes(images, box_path)
    raise UsageError("give either --truth, a directory of masks, or --boxes, a CSV file")


def _pair_with_masks(images: list[InputFile], mask_directory: Path, pattern: str) -> list[Example]:
    index = FileIndex(mask_directory, pattern, option="--mask-pattern ")
    mask_paths = {os.path.abspath(index.get_file(key).path) for key in index.files}
    images = [image for image in images if os.path.abspath(image.path) not in mask_paths]
    if not images:
        raise UsageError(
            f"every image in {mask_directory} counts as a mask; "
            "select the masks by name, as in --mask-pattern '*_gt'"
        )
    pairs = list(zip(images, index.match_keys([image.stem for image in images]), strict=True))
    if unpaired_stems := [image.stem for image, mask in pairs if not mask]:
        raise UsageError(
            f"{mask_directory} has no mask for {format_truncated_list(unpaired_stems)}. "
            f"{index.explain_mismatch(unpaired_stems[0])}"
        )
    return [Example(image.path.absolute(), mask.absolute()) for image, mask in pairs if mask]


def _pair_with_boxes(images: list[InputFile], box_path: Path) -> list[Example]:
    boxes_by_name = read_boxes(box_path)
    image_by_name = match_names(boxes_by_name, box_path, images)
    if unknown_names := [name for name in boxes_by_name if name not in image_by_name]:
        raise UsageError(
            f"{box_path} names files that are not among the images: "
            f"{format_truncated_list(unknown_names)}"
        )
    boxes_by_image: dict[InputFile, list[Box]] = {}
    for name, image in image_by_name.items():
        boxes_by_image.setdefault(image, []).extend(boxes_by_name[name])
    if ignored_count := len(images) - len(boxes_by_image):
        log_warning(f"{ignored_count} images have no box in {box_path}, and are ignored")
    return [
        Example(image.path.absolute(), None, tuple(boxes_by_image[image]))
        for image in images
        if image in boxes_by_image
    ]
