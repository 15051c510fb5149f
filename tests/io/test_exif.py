"""The EXIF orientation, resolution and color space."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

from saliency_cli.io.image import load_image
from tests.helpers.image_files import (
    FAST_OPTIONS,
    JPEG,
    LINEAR_COLOR,
    MASK,
    PNG,
    RGB_PIXELS,
    SRGB_COLOR,
    compute_max_difference,
    encode_tiff,
    encode_with_pillow,
    load_small_image,
    open_with_pillow,
)
from tests.helpers.scenes import compute_iou, create_swapped_profile, read_pixels, save_image


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_matches_pillow(tmp_path, orientation, extension):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save_image(tmp_path / f"a.{extension}", RGB_PIXELS, exif=exif)
    with path.open("rb") as file:
        upright = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    image = load_image(path, 1)
    assert image.size == ((120, 160) if orientation > 4 else (160, 120))
    assert np.array_equal(image.pixels, upright)


def test_map_of_rotated_image_is_upright_without_exif(saliency):
    exif = Image.Exif()
    exif[0x0112] = 6
    save_image("a.jpg", np.rot90(RGB_PIXELS), exif=exif)
    saliency("detect", "a.jpg", "--out", "out", *FAST_OPTIONS)
    assert compute_iou(read_pixels("out/a.png") > 127, MASK) > 0.9
    with Image.open("out/a.png") as result:
        assert result.mode == "L" and not result.getexif()


def test_dpi_follows_orientation_and_defaults_to_none():
    exif = Image.Exif()
    exif.update({274: 6, 282: 300.0, 283: 150.0})
    assert load_small_image(encode_with_pillow(RGB_PIXELS, "jpeg", exif=exif)).dpi == (150, 300)
    assert [load_small_image(content).dpi for content in (JPEG, PNG, encode_tiff(RGB_PIXELS))] == [
        None
    ] * 3


TO_ADOBE_RGB = [[0.7151, 0.2849, 0], [0, 1, 0], [0, 0.0412, 0.9588]]
ADOBE_COLOR = np.rint(255 * (TO_ADOBE_RGB @ LINEAR_COLOR) ** (256 / 563)).astype(np.uint8)


def create_dcf_jpeg(color_space, interoperability_index, **options):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {
        ExifTags.Base.ColorSpace: color_space,
        ExifTags.IFD.Interop: {ExifTags.Interop.InteropIndex: interoperability_index},
    }
    return encode_with_pillow(
        np.full((16, 16, 3), ADOBE_COLOR), "jpeg", exif=exif, quality=100, **options
    )


@pytest.mark.parametrize(
    "create_source", [bytes, open_with_pillow, lambda content: open_with_pillow(content).copy()]
)
def test_exif_declares_adobe_rgb(create_source):
    image = load_small_image(create_source(create_dcf_jpeg(0xFFFF, "R03")))
    assert compute_max_difference(image.resize_to_srgb((1, 1))[0, 0], SRGB_COLOR) <= 2


def test_cutout_keeps_adobe_rgb_colors(saliency):
    Path("a.jpg").write_bytes(create_dcf_jpeg(0xFFFF, "R03"))
    Path("maps").mkdir()
    Path("maps/a.png").write_bytes(encode_with_pillow(np.full((16, 16), 255, np.uint8), "png"))
    saliency("extract", "a.jpg", "--maps", "maps", "--out", "out")
    cutout = open_with_pillow(Path("out/a.png").read_bytes())
    profile, srgb = io.BytesIO(cutout.info["icc_profile"]), ImageCms.createProfile("sRGB")
    converted = ImageCms.profileToProfile(cutout.convert("RGB"), profile, srgb)
    assert compute_max_difference(converted.getpixel((8, 8)), SRGB_COLOR) <= 2


@pytest.mark.parametrize("tags", [(1, "R98"), (0xFFFF, "R98"), (1, "R03")])
def test_other_exif_color_spaces_are_srgb(tags):
    assert load_small_image(create_dcf_jpeg(*tags)).profile is None


def test_icc_profile_overrides_exif():
    profile = create_swapped_profile()
    assert load_small_image(create_dcf_jpeg(0xFFFF, "R03", icc_profile=profile)).profile == profile
