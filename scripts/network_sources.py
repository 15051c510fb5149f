"""Symlink the images that the bundled `net-large` is trained on into OUTPUT_DIRECTORY.

SOURCES has a checkout of each source, named as in docs/training-networks.md. TEACHER is the
`saliency` executable of release 0.2.0, which filters out the scenes that have an object.
"""

import subprocess
import zlib
from collections.abc import Iterable
from pathlib import Path

import click
from command_line import INPUT_DIRECTORY, INPUT_FILE, OUTPUT_DIRECTORY
from validation_images import MASK_THRESHOLD, MAX_MEGAPIXELS, list_pairs

from saliency_cli.arrays import Mask
from saliency_cli.io.masks import read_mask


def load_mask(path: Path) -> Mask:
    return read_mask(path, MAX_MEGAPIXELS, MASK_THRESHOLD)


def link_files(paths: Iterable[Path], output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    for path in paths:
        (output_directory / path.name).symlink_to(path.absolute())


@click.command(help=__doc__)
@click.argument("sources", type=INPUT_DIRECTORY)
@click.argument("teacher", type=INPUT_FILE)
@click.argument("output_directory", type=OUTPUT_DIRECTORY)
def main(sources: Path, teacher: Path, output_directory: Path) -> None:
    def list_files(pattern: str) -> list[Path]:
        return sorted(sources.glob(pattern))

    pairs = list_pairs(*(sources / "DUTS-TR" / f"DUTS-TR-{name}" for name in ("Image", "Mask")))
    # These masks mark every person, so only large ones can be taken for the salient object.
    portraits = [
        (image, mask)
        for image, mask in list_pairs(sources / "people/images", sources / "people/masks")[::8]
        if image.name.startswith("pexels") and load_mask(mask).mean() > 0.15
    ]
    for name, paths in zip(("images", "masks"), zip(*pairs[::4], *portraits)):  # noqa: B905
        link_files(paths, output_directory / name)

    # The tenth with the lowest checksums is held out for validation.
    clothes = list_files("clothing/images/*.jpg")
    clothes = [path for path in clothes if zlib.crc32(path.name.encode()) >= 0.1 * 2**32]
    link_files(clothes[::20] + list_files("imagenet/*.JPEG")[::3], output_directory / "unlabeled")
    link_files(list_files("emoji/2D/png/512/*.png")[::4], output_directory / "cutouts")

    scenes = list_files("sun/images/outdoor/*.jpg")[::2] + list_files("dtd/images/*/*.jpg")[::5]
    for name in ("mountain", "glacier", "sea", "forest"):
        scenes += list_files(f"intel/seg_train/seg_train/{name}/*.jpg")[::20]
    link_files(scenes, scene_directory := output_directory / "scenes")
    maps = output_directory / "scene-maps"
    options = ["--out", maps, "--set", "network.second_look=1"]
    subprocess.run([teacher, "detect", scene_directory, *options], check=True)
    empty_scenes = [path for path in scenes if not load_mask(maps / f"{path.stem}.png").any()]
    link_files(empty_scenes, output_directory / "textures")


if __name__ == "__main__":
    main()
