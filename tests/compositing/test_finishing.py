"""--grow, --feather, --outline, --show background, --size with a free side, and --srgb."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from saliency_cli import FileError, UsageError, extract
from saliency_cli.compositing.finishing import feather_alpha, grow_alpha
from tests.helpers.scenes import create_swapped_profile, draw_disc, read_pixels, save_image, to_gray

RED, BLUE = (200, 30, 30), (20, 40, 220)
MASK = draw_disc((100, 80), 40, (160, 240))
IMAGE = np.where(MASK[..., None], RED, BLUE).astype(np.uint8)
DISTANCES = np.hypot(*(np.indices(MASK.shape) - np.reshape([80, 100], (2, 1, 1))))


def cut_out(image=IMAGE, mask=MASK, **options):
    """Cut by the mask itself, so that the geometry is exact."""
    return np.asarray(extract(image, saliency=mask, level=0.5, **options))


@settings(max_examples=30)
@given(st.integers(-60, 60), st.integers(0, 1000))
def test_grown_edge_matches_exact_distance(radius, seed):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(201, 263)), 25) > 0
    mask[0, :5], mask[-1, :5] = True, False
    signed = ndimage.distance_transform_edt(~mask) - ndimage.distance_transform_edt(mask)
    result, tolerance = grow_alpha(to_gray(mask), radius), 2 + abs(radius) / 12
    assert (result[signed < radius - tolerance] == 255).all()
    assert not result[signed > radius + tolerance].any()


@pytest.mark.parametrize("radius", [1, 3, 8, 30, 90])
def test_feather_matches_gaussian(radius):
    alpha = to_gray(np.indices((20, 401))[1] < 203)
    expected = ndimage.gaussian_filter1d(alpha.astype(float), radius / 2, truncate=2)
    assert np.abs(feather_alpha(alpha, radius) - expected).max() < 16


@pytest.mark.parametrize("radius", [-15, -2, 3, 20])
def test_grow_moves_edge_and_reveals_original_pixels(radius):
    result = cut_out(grow=radius)
    assert np.sqrt(result[..., 3].sum() / 255 / np.pi) == pytest.approx(40 + radius, abs=0.7)
    is_opaque = result[..., 3] == 255
    assert np.array_equal(result[is_opaque, :3], IMAGE[is_opaque])
    assert not result[result[..., 3] == 0].any()


@pytest.mark.parametrize("options", [{"feather": 12}, {"grow": 8}])
def test_new_pixels_of_a_cutout_take_the_object_color(options):
    result = cut_out(np.dstack([IMAGE, to_gray(MASK)]), **options)
    assert result[(DISTANCES > 42) & (DISTANCES < 46), 3].min() > 0
    assert np.abs(result[result[..., 3] > 0, :3].astype(int) - RED).max() < 8
    assert not result[DISTANCES > 55].any()


@pytest.mark.parametrize("width", [4, 20])
@pytest.mark.parametrize("background", ["transparent", "black", "blur"])
def test_outline_surrounds_unchanged_object(width, background):
    result = cut_out(outline=f"{width},0,255,0", background=background)
    assert (result[MASK, :3] == RED).all()
    assert (result[(DISTANCES > 41) & (38.5 + width > DISTANCES), :3] == (0, 255, 0)).all()
    assert result[42 + width < DISTANCES, 1].max() < 50


def test_mask_is_alpha_of_finished_cutout():
    options = {"grow": -3, "feather": 4, "outline": "9,white", "size": "90x"}
    assert np.array_equal(cut_out(show="mask", **options), cut_out(**options)[..., 3])


@pytest.mark.parametrize(("size", "span"), [(None, 160), ("400x400", 320), ("x100", 80)])
def test_fill_and_width_count_output_pixels(size, span):
    width = 10 if size else 40
    result = cut_out(outline=f"{width},white", fill=0.8, size=size or ())
    row = result[len(result) // 2]
    assert (row[:, 3] > 127).sum() == pytest.approx(span, abs=3)
    assert ((row[:, 3] > 127) & (row[:, 2] > 127)).sum() == pytest.approx(2 * width, abs=3)


def test_outline_extends_past_image_border_in_a_crop():
    result = cut_out(outline="60,white", margin=0)
    assert result.shape[:2] == pytest.approx((200, 200), abs=2)
    assert (result[..., 3] > 127).mean() == pytest.approx(np.pi / 4, abs=0.02)


def test_show_background_removes_object():
    result = cut_out(show="background", grow=5)
    assert not result[DISTANCES < 44].any() and (result[DISTANCES > 47] == (*BLUE, 255)).all()
    assert (cut_out(show="background", format="jpeg")[MASK] == 255).all()


@pytest.mark.parametrize("options", [{"outline": "9,lime"}, {"feather": 9}])
def test_show_background_leaves_image_border_unfinished(options):
    result = cut_out(show="background", fill=0.3, **options)
    left = result[len(result) // 2, :60]
    assert set(map(tuple, left.tolist())) == {(0, 0, 0, 0), (*BLUE, 255)}
    assert cut_out(show="background", margin=5, **options)[..., 3][[0, -1]].min() == 255


def test_outline_takes_a_number_or_a_tuple_in_python():
    assert np.array_equal(cut_out(outline=9), cut_out(outline="9,white"))
    for color in ("lime", (0, 255, 0)):
        assert np.array_equal(cut_out(outline=(9, color)), cut_out(outline="9,0,255,0"))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"size": "300x", "margin": 0}, (150, 300)),
        ({"size": (None, 50), "margin": 0}, (50, 100)),
        ({"size": "300x", "aspect": 1}, (300, 300)),
        ({"size": "120x", "background": "keep"}, (80, 120)),
    ],
)
def test_free_side_follows_frame(options, expected):
    mask = np.pad(np.ones((40, 80), bool), ((60, 60), (80, 80)))
    assert cut_out(mask=mask, **options).shape[:2] == expected


def test_free_sides_name_their_files(saliency):
    save_image("a.png", IMAGE)
    saliency("extract", "a.png", "--out=out", "--method=net", "--size=60x", "--size=x30")
    assert [read_pixels(f"out/a-{name}.png").shape[0] for name in ("60x", "x30")] == [
        pytest.approx(60, abs=2),
        30,
    ]


@pytest.mark.parametrize("background", ["transparent", "white", "keep"])
def test_srgb_converts_colors_and_drops_profile(background):
    image = Image.fromarray(IMAGE)
    image.info["icc_profile"] = create_swapped_profile()
    result = extract(image, saliency=MASK, level=0.5, srgb=True, background=background, crop=True)
    assert "icc_profile" not in result.info
    center = np.asarray(result)[result.height // 2, result.width // 2, :3]
    assert sorted(center) == pytest.approx(sorted(RED), abs=2) and center[0] < 50


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"grow": 1001}, "extract.grow must be an integer from -1000 to 1000"),
        ({"feather": -1}, "extract.feather must be"),
        ({"outline": "0,white"}, "--outline is PIXELS,COLOR"),
        ({"outline": "white"}, "--outline is PIXELS,COLOR"),
        ({"outline": "3,blurple"}, "--outline"),
        ({"size": "x"}, "--size is WIDTHxHEIGHT"),
        ({"min_confidence": 1.5}, "extract.min_confidence must be"),
        ({"feather": 2, "hard_edges": True}, "--hard-edges"),
        ({"grow": 2, "background": "keep", "crop": True}, "--background keep"),
        ({"outline": "50,white", "size": "100x100"}, "--size"),
    ],
)
def test_invalid_value_is_named(options, expected):
    with pytest.raises(UsageError, match=expected):
        cut_out(**options)


def test_min_confidence_fails_image_by_name_and_writes_nothing(saliency):
    save_image("in/blank.png", np.full_like(IMAGE, 200))
    save_image("in/cutout.png", np.dstack([IMAGE, to_gray(MASK)]))
    result = saliency("extract", "in", "--out=out", "--method=net", "--min-confidence=1", status=1)
    assert "blank.png" in result.stderr and "--min-confidence" in result.stderr
    assert [path.name for path in Path("out").glob("*.png")] == ["cutout.png"]
    with pytest.raises(FileError, match="confidence"):
        extract("in/blank.png", "net", min_confidence=0.1)


def test_min_confidence_moves_earlier_output_unless_edited(saliency):
    for name in ("a", "edited"):
        save_image(f"in/{name}.png", IMAGE)
    run = "extract", "in", "--out=out", "--method=net"
    saliency(*run)
    content = Path("out/a.png").read_bytes()
    save_image("out/edited.png", IMAGE)
    assert "1 moved" in saliency(*run, "--min-confidence=1", status=1).stderr
    assert [path.name for path in Path("out").glob("*.png")] == ["edited.png"]
    assert Path("out/.saliency-backup/1/a.png").read_bytes() == content
