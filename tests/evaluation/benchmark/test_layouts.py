"""Datasets are found in the plain layout, and in those of the official archives."""

import pytest

from saliency_cli.errors import UsageError
from saliency_cli.evaluation.benchmark.layouts import read_layout


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


@pytest.mark.parametrize(
    ("image", "mask", "unrelated_files"),
    [
        ("Image/0/0_1.jpg", "binarymasks/0_1.bmp", ["Image/1/1_2.jpg"]),
        ("x/images/a b/1.jpg", "x/ground_truth/a b/1.png", ["__MACOSX/images/1.jpg"]),
        (
            "datasets/imgs/pascal/1.jpg",
            "datasets/masks/pascal/1.png",
            ["datasets/imgs/ft/2.jpg", "datasets/masks/ft/2.png", "algmaps/gt/1.png"],
        ),
        ("images/1.png", "masks/1.png", ["old/masks/2.png"]),
    ],
)
def test_image_is_paired_with_its_mask(tmp_path, image, mask, unrelated_files):
    create_files(tmp_path, image, mask, *unrelated_files)
    layout = read_layout("name", tmp_path)
    assert [file.path for file in layout.images.values()] == [tmp_path / image]
    assert list(layout.masks.values()) == [tmp_path / mask]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["images/1.jpg"], "no directory masks/"),
        (["images/1.jpg", "masks/notes.txt"], "no images in .*masks"),
        (["images/1.jpg", "images/2.jpg", "masks/1.png"], "no mask for the images 2.jpg"),
        (["images/1.jpg", "masks/1.png", "masks/2.png"], "no image for the masks 2"),
        (["a/images/1.jpg", "b/images/1.jpg"], "several directories of images"),
    ],
)
def test_incomplete_dataset_is_rejected(tmp_path, names, message):
    create_files(tmp_path, *names)
    with pytest.raises(UsageError, match=message):
        read_layout("name", tmp_path)


def test_allow_missing_skips_unpaired_files(tmp_path):
    create_files(tmp_path, "images/1.jpg", "images/2.jpg", "masks/1.png", "masks/3.png")
    assert list(read_layout("name", tmp_path, allow_missing=True).images) == ["1"]
