import io
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from saliency_cli import FileError, extract
from tests.helpers.scenes import (
    compute_iou,
    create_scene,
    create_swapped_profile,
    draw_disc,
    read_images,
    read_pixels,
    save_image,
    to_gray,
    write_scenes,
)

IMAGE, MASK = create_scene()
BIG, SMALL = draw_disc((50, 60), 25), draw_disc((120, 40), 12)
RED, GREEN = np.array([220, 40, 30]), np.array([10, 200, 40])


def draw_soft_disc(softness, scale=1):
    y, x = np.indices((300 * scale, 400 * scale)) / scale
    alpha = np.clip((80 - np.hypot(y - 150, x - 200)) / softness + 0.5, 0, 1)
    return np.rint(alpha[..., None] * (RED - GREEN) + GREEN).astype(np.uint8), alpha


@pytest.mark.parametrize("kind", ["png", "webp", "jpeg"])
def test_no_metadata_leaks_and_colors_stay(net, kind):
    exif = Image.Exif()
    exif[0x010F] = "SecretCam"
    exif.get_ifd(0x8825)[2] = (51.0, 30.0, 0.0)
    save_image("a.png", IMAGE[..., [1, 0, 2]], exif=exif, icc_profile=create_swapped_profile())
    run = ["extract", "a.png", "--out", "out", "--format", kind, "--background", "red"]
    net(*run)
    (content,) = read_images("out").values()
    image = Image.open(io.BytesIO(content))
    assert b"Secret" not in content and not image.getexif() and image.format == kind.upper()
    profile, srgb = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
    shown = np.asarray(ImageCms.profileToProfile(image, profile, srgb)).astype(int)
    assert np.abs(shown - np.where(MASK[..., None], IMAGE, (255, 0, 0))).mean() < 4
    assert "1 skipped" in net(*run).stderr


@pytest.mark.parametrize("kind", ["png", "webp"])
def test_background_cannot_be_recovered(net, kind):
    save_image("a.png", IMAGE)
    net("extract", "a.png", "--out", "out", "--format", kind)
    result = read_pixels(f"out/a.{kind}").astype(int)
    assert compute_iou(result[..., 3] > 127, MASK) > 0.97
    far = cv2.erode(to_gray(~MASK), np.ones((7, 7))) > 0
    assert (np.abs(result[far, :3] - IMAGE[far]).sum(axis=1) > 40).all()


def test_transparent_pixels_stay_transparent():
    hole = draw_disc((70, 55), 8)
    result = np.asarray(extract(np.dstack([IMAGE, to_gray(~hole)]), saliency=MASK))
    assert not result[hole].any() and result[MASK & ~hole, 3].mean() > 240


def test_papers_rules_and_fixed_level():
    ramp = np.tile(np.linspace(0, 1, 160) ** 3, (120, 1))
    values = np.rint(ramp * 255)
    by_pixels = np.asarray(extract(IMAGE, saliency=ramp, rule="pixels"))
    assert np.array_equal(by_pixels, np.where(values[..., None] >= 2 * values.mean(), IMAGE, 255))
    assert np.array_equal(
        extract(IMAGE, saliency=ramp, level=0.2, show="mask"), to_gray(values >= 51)
    )
    blurred = cv2.GaussianBlur(to_gray(MASK), (0, 0), 2)
    assert (
        compute_iou(
            np.asarray(extract(IMAGE, saliency=blurred, rule="segments", show="mask")) > 0, MASK
        )
        > 0.9
    )


def test_hard_edges():
    assert set(np.unique(extract(draw_soft_disc(8)[0], "net", hard_edges=True, show="mask"))) == {
        0,
        255,
    }


def test_backgrounds_and_overlay(tmp_path):
    def get_corner_and_center(**options):
        result = np.asarray(extract(IMAGE, saliency=MASK, **options)).astype(int)
        assert np.array_equal(result[55, 70], IMAGE[55, 70])
        return result

    for color in ("#0000ff", "blue", "0,0,255", (0, 0, 255)):
        assert get_corner_and_center(background=color)[0, 0].tolist() == [0, 0, 255]
    picture = save_image(tmp_path / "b.png", np.full((30, 300, 3), (1, 2, 3), np.uint8))
    assert get_corner_and_center(background=picture)[0, 0].tolist() == [1, 2, 3]
    blurred = get_corner_and_center(background="blur")
    assert blurred[~MASK, 0].max() < 100  # No red glow around the object.
    assert np.diff(blurred[:10], axis=1).std() < np.diff(IMAGE[:10].astype(int), axis=1).std() / 3
    assert get_corner_and_center(show="overlay")[0, 0].tolist() == (IMAGE[0, 0] // 3).tolist()


def test_objects_their_boxes_and_their_files(saliency):
    save_image("in/a.png", create_scene(mask=BIG | SMALL)[0])
    save_image("maps/a.png", to_gray(BIG | SMALL))
    run = ["extract", "in", "--maps", "maps", "--out", "out", "--json", "--margin", 0]
    line = json.loads(saliency(*run, "--objects", "each").stdout)
    assert line["outputs"] == ["a-1.png", "a-2.png"]
    assert [item["box"] for item in line["objects"]] == [[26, 36, 75, 85], [109, 29, 132, 52]]
    assert [item["area"] for item in line["objects"]] == pytest.approx(
        [BIG.sum(), SMALL.sum()], rel=0.02
    )
    assert read_pixels("out/a-2.png").shape == (23, 23, 4)
    assert json.loads(saliency(*run, "--objects", "each").stdout) == line
    saliency(*run, "--objects", "largest")
    assert read_pixels("out/a.png").shape == (49, 49, 4)
    save_image("maps/a.png", to_gray(BIG))
    saliency(*run, "--objects", "each")
    assert not Path("out/a-2.png").exists()


@pytest.mark.parametrize("shape", [(1, 1), (2, 500), (40, 60)])
def test_no_object_is_reported_and_crop_survives(saliency, shape):
    save_image("a.png", np.full((*shape, 3), 90, np.uint8))
    assert (
        "a.png: no object" in saliency("extract", "a.png", "--out", "out", "--aspect", "1:1").stderr
    )
    assert read_pixels("out/a.png").shape == (*shape, 4) and not read_pixels("out/a.png").any()


@pytest.mark.parametrize("shape", [(1, 2), (2, 500), (500, 2), (3, 40_000)])
def test_odd_shapes(shape):
    pixels = np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8)
    assert extract(pixels, saliency=np.uint8([[0, 255]]), background="blur").size == shape[::-1]


def test_pipe(net):
    content = save_image("a.png", IMAGE).read_bytes()
    result = net("extract", "-", stdin=content).stdout_bytes
    assert np.array_equal(read_pixels(io.BytesIO(result)), extract(IMAGE, "net"))
    assert "not an image" in net("extract", "-", stdin=b"words", status=1).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out out --background bleu", "not 'bleu'"),
        ("--out out --background none.jpg", "none.jpg"),
        ("--out out --format jpg --background transparent", "cannot be transparent"),
        ("--out out --maps in --method smd", "--maps"),
        ("--out out --aspect wide", "extract.aspect"),
        ("--out out --rule matte --level 0.3", "--rule level"),
        ("--out out --map-pattern *_RC", "--maps"),
        ("--out out --background bleu --dry-run", "not 'bleu'"),
        ("--out cutout.png", "named like an image"),
    ],
)
def test_invalid_call_writes_nothing(saliency, options, message):
    write_scenes("in/a.jpg")
    assert message in saliency("extract", "in", *options.split(), status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["in"]


def test_images_of_one_name_each_get_their_own_map(saliency):
    save_image("cats/1.png", create_scene(mask=BIG)[0])
    save_image("dogs/1.png", create_scene(mask=SMALL)[0])
    saliency("detect", "cats", "dogs", "--out", "maps")
    saliency("extract", "cats", "dogs", "--maps", "maps", "--out", "indirect", "--show", "mask")
    assert compute_iou(read_pixels("indirect/1.png.png") > 127, BIG) > 0.9
    assert compute_iou(read_pixels("indirect/1.png.2.png") > 127, SMALL) > 0.9
    save_image("one/1.png", to_gray(BIG))
    result = saliency("extract", "cats", "dogs", "--maps", "one", "--out", "none", status=1)
    assert "no map has its name" in result.stderr
    assert not read_images("none")


def test_palette_cutout_serves_as_map_and_odd_maps_are_rejected(tmp_path):
    small = Image.fromarray(np.dstack([IMAGE, to_gray(MASK)])).quantize(64)
    assert (
        compute_iou(
            np.asarray(extract(IMAGE, saliency=save_image(tmp_path / "a.png", small)))[..., 3]
            > 127,
            MASK,
        )
        > 0.97
    )
    with pytest.raises(FileError, match="heat map"):
        extract(IMAGE, saliency=IMAGE)
    with pytest.raises(FileError, match="rotated"):
        extract(IMAGE, saliency=MASK.T)


def test_flags_take_effect_beside_saved_config(saliency):
    save_image("a.png", IMAGE)
    Path("c.yaml").write_text(saliency("config").stdout)
    saliency(
        "extract", "a.png", "--out", "out", "--config", "c.yaml", "--level", 0.9, "--margin", 0
    )
    result = read_pixels("out/a.png")
    assert len(result) < 60 and set(np.unique(result[..., 3])) == {0, 255}


def test_cutouts_do_not_replace_maps_without_overwrite(net):
    write_scenes("in/a.jpg")
    net("detect", "in", "--out", "out")
    before = read_images("out")
    assert "written by saliency detect" in net("extract", "in", "--out", "out", status=1).stderr
    assert read_images("out") == before
    net("extract", "in", "--out", "out", "--overwrite")
    assert read_pixels("out/a.png").shape[2] == 4


def test_overwrite_keeps_input_in_linked_directory(saliency):
    save_image("in/sub/a.jpg", create_scene(mask=BIG | SMALL)[0])
    write_scenes("out/real/a-2.png")
    Path("out/sub").symlink_to("real")
    before = Path("out/real/a-2.png").read_bytes()
    run = [
        "extract",
        "in",
        "out/real/a-2.png",
        "--out",
        "out",
        "--method",
        "smd",
        "--objects",
        "each",
        "--overwrite",
    ]
    assert "is an input of this run" in saliency(*run, status=1).stderr
    assert Path("out/real/a-2.png").read_bytes() == before


def test_overwrite_keeps_every_input(saliency):
    save_image("in/a.jpg", create_scene(mask=BIG | SMALL)[0])
    write_scenes("in/a-2.png", "back/a.png")
    before = read_images(".")
    saliency(
        "extract",
        "in",
        "--out",
        "in",
        "--method",
        "smd",
        "--objects",
        "each",
        "--overwrite",
        status=1,
    )
    saliency(
        "extract",
        "in/a.jpg",
        "--out",
        "back",
        "--background",
        "back/a.png",
        "--overwrite",
        status=1,
    )
    assert before.items() <= read_images(".").items()
