import io
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from saliency_cli import FileError, Session, UsageError, extract, pipeline
from saliency_cli.compositing.layout import compute_crop_box
from saliency_cli.config.schema import Extract
from saliency_cli.cutouts import create_layout
from tests.helpers.scenes import (
    ROOT,
    compute_iou,
    create_scene,
    create_swapped_profile,
    draw_disc,
    read_images,
    read_pixels,
    save_image,
    to_gray,
)

IMAGE, MASK = create_scene()


def draw_rectangle(left, top, right, bottom, shape=(120, 160)):
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def cut_out(mask, **options):
    """By the mask itself, so that the geometry is exact."""
    return np.asarray(extract(create_scene(mask=mask)[0], saliency=mask, level=0.5, **options))


def find_box(alpha):
    return Image.fromarray(to_gray(alpha > 127)).getbbox()


@pytest.fixture(scope="module")
def session():
    return Session("net")


def test_example_listing(saliency):
    save_image(
        "in/a.jpg", create_scene(mask=draw_disc((180, 170), 110, (300, 400)))[0], dpi=(300, 300)
    )
    listing = ROOT / "configs/examples/listing.yaml"
    saliency("extract", "in", "--out", "out", "--method", "net", "--config", listing)
    result = Image.open("out/a.jpg")
    assert (result.format, result.size, result.info["dpi"]) == ("JPEG", (1600, 1600), (300, 300))
    left, top, right, bottom = find_box(255 - np.asarray(result)[..., 2])
    assert max(right - left, bottom - top) / 1600 == pytest.approx(0.85, abs=0.02)
    assert abs(left + right - 1600) < 16 and abs(top + bottom - 1600) < 16
    assert (np.asarray(result)[~draw_rectangle(80, 80, 1520, 1520, (1600, 1600))] == 255).all()


@pytest.mark.parametrize(
    ("corners", "expected"),
    [
        ((5, 10, 45, 90), (60, 20, 140, 180)),  # Whole: centered, with a margin past the image.
        ((5, 40, 45, 120), (60, 40, 140, 200)),  # Cut off below.
        ((120, 0, 160, 80), (120, 0, 200, 160)),  # In a corner.
        ((0, 80, 160, 120), (0, 150, 200, 200)),  # On three sides.
        ((50, 0, 110, 120), (50, 0, 150, 200)),  # Above and below.
        ((0, 0, 160, 120), (0, 25, 200, 175)),  # All round. The object is never cut.
    ],
)
def test_fill_centers_object_except_at_cut_sides(corners, expected):
    assert find_box(cut_out(draw_rectangle(*corners), size="200x200", fill=0.8)[..., 3]) == expected


def test_tangent_curve_is_whole_and_stem_is_cut():
    ball = draw_disc((300, 399.4), 200, (600, 600))
    assert ball[-1].any()
    assert find_box(cut_out(ball, size="100x100", fill=0.8)[..., 3]) == (10, 10, 90, 90)
    flower = draw_disc((300, 300), 100, (600, 600)) | draw_rectangle(295, 300, 305, 600, (600, 600))
    assert find_box(cut_out(flower, size="100x100", fill=0.8)[..., 3])[1::2] == (20, 100)


def test_low_alpha_affects_neither_fill_nor_margin(monkeypatch):
    blurred = np.maximum(
        to_gray(draw_rectangle(60, 40, 100, 80)), to_gray(draw_rectangle(20, 50, 100, 70)) // 12
    )
    monkeypatch.setattr(pipeline, "estimate_alpha", lambda *_, **__: blurred)
    alpha = extract(IMAGE, saliency=MASK, size="100x100", fill=0.8, show="mask")
    assert alpha.getbbox() == pytest.approx((10, 10, 90, 90), abs=3)


def test_margin_stops_at_edge_only_where_image_shows():
    near = draw_rectangle(5, 10, 45, 90)
    assert cut_out(near, margin=0.25).shape == (120, 80, 4)
    assert cut_out(near, margin=0.25, background="blur").shape == (110, 65, 3)
    assert cut_out(near, fill=0.5).shape == (160, 80, 4)


@given(st.data(), st.floats(0, 1), st.floats(0.2, 5), st.sampled_from([None, "blur"]))
def test_frame_holds_object_and_has_aspect(data, margin, aspect, background):
    xs, ys = (
        sorted(data.draw(st.sets(st.integers(0, n), min_size=2, max_size=2))) for n in (160, 120)
    )
    space = data.draw(st.sampled_from([{"margin": margin}, {"fill": 0.2 + 0.8 * margin}]))
    settings = Extract(aspect=aspect, background=background, **space)
    frame = compute_crop_box(
        to_gray(draw_rectangle(xs[0], ys[0], xs[1], ys[1])), create_layout(settings), None
    )
    left, top, width, height = frame.x_min, frame.y_min, frame.width, frame.height
    assert left <= xs[0] and left + width >= xs[1] and top <= ys[0] and top + height >= ys[1]
    assert abs(width - aspect * height) <= max(1, aspect)


@given(*[st.integers(1, 60)] * 4, st.sampled_from(["transparent", "keep", "blur"]), st.booleans())
def test_size_is_exact(width, height, photo_width, photo_height, background, has_object):
    pixels = IMAGE[:photo_height, :photo_width]
    saliency = np.array([[0, 0], [0, has_object]], bool)
    options = {"size": (width, height), "background": background, "level": 0.5}
    assert extract(pixels, saliency=saliency, **options).size == (width, height)


def test_several_sizes_come_from_one_detection(saliency, monkeypatch):
    calls, detect = [], pipeline.predict_saliency
    monkeypatch.setattr(
        pipeline, "predict_saliency", lambda *item: calls.append(1) or detect(*item)
    )
    save_image("a.png", IMAGE)
    run = ["extract", "a.png", "--out", "out", "--method", "net", "--size", "90x60"]
    saliency(*run, "--size", "30X40")
    assert read_pixels("out/a-90x60.png").shape[:2] == (60, 90) and len(calls) == 1
    assert read_pixels("out/a-30x40.png").shape[:2] == (40, 30)
    assert "1 skipped" in saliency(*run, "--size", "30X40").stderr
    with pytest.raises(UsageError, match="one image"):
        extract(IMAGE, saliency=MASK, size=[(90, 60), (30, 40)])


def test_small_output_of_large_image_is_matted_at_low_resolution(monkeypatch):
    mask = draw_disc((1500, 900), 600, (2000, 2600))
    stripes = np.where(np.arange(2600) // 16 % 2, 250, 170)[None, :, None] * np.array([1, 0.2, 0.2])
    file = io.BytesIO()
    Image.fromarray(np.where(mask[..., None], np.uint8(stripes), np.uint8(90))).save(file, "jpeg")
    matted, estimate_alpha = [], pipeline.estimate_alpha
    monkeypatch.setattr(
        pipeline, "estimate_alpha", lambda *a, **k: matted.append(a[0]) or estimate_alpha(*a, **k)
    )
    small = extract(file.getvalue(), saliency=mask[::8, ::8], size="300x300", background="white")
    assert [max(pixels.size) for pixels in matted] == [640]
    assert small.info["objects"][0]["box"] == pytest.approx([900, 300, 2100, 1500], abs=12)
    assert small.info["objects"][0]["area"] == pytest.approx(mask.sum(), rel=0.02)
    ideal = Image.fromarray(np.where(mask[..., None], np.uint8(stripes), np.uint8(255)))
    box = np.array(small.info["objects"][0]["box"])
    frame = box + 0.05 * (box[2] - box[0]) * np.array([-1, -1, 1, 1])
    ideal = ideal.resize((300, 300), Image.Resampling.BOX, tuple(frame))
    assert np.abs(np.asarray(small)[..., 1].astype(int) - np.asarray(ideal)[..., 1]).mean() < 4


def test_shadow_falls_below_fades_out_and_is_same_on_any_background():
    options = {"size": "200x200", "fill": 0.85}
    plain = cut_out(MASK, background="white", **options).astype(int)
    shaded = cut_out(MASK, background="white", shadow=True, **options)
    darkness = (plain - shaded)[..., 0]
    assert darkness.min() >= 0 and not darkness[70:130, 70:130].any()
    assert darkness[187, 100] > 25 > darkness[12, 100]
    assert darkness[[0, -1]].max() <= 2 and not darkness[:, [0, -1]].any()
    clear = Image.fromarray(cut_out(MASK, shadow=True, **options))
    on_white = Image.alpha_composite(Image.new("RGBA", clear.size, "white"), clear)
    assert np.abs(np.asarray(on_white)[..., :3] - shaded.astype(int)).max() <= 2


@pytest.mark.parametrize("kind", ["jpeg", "webp"])
def test_max_bytes_takes_best_quality_that_fits(saliency, session, kind):
    options = {"saliency": MASK, "format": kind, "size": "200x200", "background": "white"}
    at_60 = session.extract_bytes(IMAGE, quality=60, **options)
    fitted = session.extract_bytes(IMAGE, max_bytes=len(at_60), **options)
    assert 0.97 * len(at_60) < len(fitted) <= len(at_60)
    save_image("a.png", IMAGE)
    run = ["extract", "a.png", "--method", "net", "--format", kind, "--size", "200x200"]
    saliency(*run, "--out", "out", "--background", "white", "--max-bytes", len(at_60))
    assert len(*read_images("out").values()) <= len(at_60)  # With its tag.
    result = saliency(*run, "--out", "none", "--max-bytes", 300, status=1).stderr
    assert "a.png" in result and "--max-bytes is 300" in result and not read_images("none")


def test_max_bytes_cannot_shrink_png(session):
    with pytest.raises(FileError, match="jpeg or webp"):
        session.extract_bytes(IMAGE, max_bytes=1000)


def test_white_is_255_at_every_quality_and_under_profile(session):
    pixels = Image.fromarray(IMAGE)
    pixels.info["icc_profile"] = create_swapped_profile()
    for quality in range(10, 101, 3):
        file = session.extract_bytes(
            pixels, saliency=MASK, level=0.5, format="jpeg", quality=quality
        )
        assert (read_pixels(io.BytesIO(file))[:, 130:] == 255).all(), quality


def find_thumbnail_corner(mask, **options):
    """Return a thumbnail's top-left corner, from an image whose colors are its coordinates."""
    y, x = np.indices(mask.shape)
    pixels = np.dstack([x, y, x]).astype(np.uint8)
    result = np.asarray(extract(pixels, saliency=mask, level=0.5, background="keep", **options))
    left, top = result[0, 0, :2].tolist()
    assert np.array_equal(result, pixels[top : top + len(result), left : left + result.shape[1]])
    return left, top, result.shape[1], len(result)


def test_thumbnail_maximizes_object_coverage():
    assert find_thumbnail_corner(draw_rectangle(90, 40, 110, 80), aspect="1:2") == (70, 0, 60, 120)
    assert find_thumbnail_corner(draw_rectangle(140, 40, 158, 80), aspect="1:1") == (
        40,
        0,
        120,
        120,
    )
    assert find_thumbnail_corner(draw_rectangle(0, 0, 0, 0), aspect="1:1") == (20, 0, 120, 120)
    apart = draw_rectangle(5, 50, 25, 70) | draw_rectangle(100, 30, 140, 90)
    assert find_thumbnail_corner(apart, aspect="1:2") == (90, 0, 60, 120)
    assert find_thumbnail_corner(draw_rectangle(60, 40, 100, 80), aspect="1:1", fill=0.5) == (
        40,
        20,
        80,
        80,
    )


def test_thumbnail_of_tall_object_keeps_its_top():
    person = draw_disc((80, 30), 9) | draw_rectangle(55, 39, 105, 118)
    assert 17 <= find_thumbnail_corner(person, aspect="4:1")[1] <= 21
    kite_string = draw_rectangle(80, 0, 81, 60) | draw_rectangle(40, 60, 120, 118)
    assert 55 <= find_thumbnail_corner(kite_string, aspect="4:1")[1] <= 60


def test_thumbnail_of_transparent_image():
    logo = np.dstack([IMAGE, to_gray(MASK)])
    options = {"saliency": MASK, "background": "keep", "size": "120x120"}
    assert (
        compute_iou(
            np.asarray(extract(logo, **options))[..., 3] > 127, draw_disc((60, 57), 26)[:, :120]
        )
        > 0.8
    )
    assert extract(logo, format="jpeg", **options).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("background", ["keep", "transparent"])
@pytest.mark.parametrize("size", ["50x50", "500x500"])
def test_scaled_cut_out_gets_no_dark_fringe(background, size):
    logo = np.dstack([np.full_like(IMAGE, 240), to_gray(MASK)])
    result = np.asarray(extract(logo, saliency=MASK, background=background, size=size))
    assert np.abs(result[result[..., 3] > 40, :3] - 240.0).max() < 12


def test_pixel_limit_holds_for_outputs(saliency):
    strip = np.zeros((40, 30_000, 3), np.uint8)
    with pytest.raises(FileError, match=r"30000x30000 .* input.max_megapixels"):
        extract(strip, saliency=np.ones((1, 1)), level=0.5, aspect="1:1")
    save_image("a.png", IMAGE)
    result = saliency("extract", "a.png", "--out", "out", "--size", "20000x20000", status=2)
    assert "input.max_megapixels" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": "1600"}, "WIDTHxHEIGHT"),
        ({"size": (0, 10)}, "WIDTHxHEIGHT"),
        ({"size": "90x60", "aspect": 1}, "another shape"),
        ({"fill": 85}, "fill"),
        ({"fill": 0.8, "margin": 0.2}, "give one"),
        ({"background": "keep"}, "give --size"),
        ({"background": "keep", "aspect": 1, "shadow": True}, "new background"),
        ({"max_bytes": 0}, "max_bytes"),
    ],
)
def test_invalid_layout_is_rejected(options, message):
    with pytest.raises(UsageError, match=message):
        extract(IMAGE, saliency=MASK, **options)


def test_objects_past_the_limit_are_reported_and_not_merged(saliency):
    dots = np.kron(np.ones((11, 11)), np.pad(np.ones((6, 6)), 3)) > 0
    save_image("in/a.png", create_scene(mask=dots)[0])
    save_image("maps/a.png", to_gray(dots))
    run = ["extract", "in", "--maps", "maps", "--level", 0.5, "--objects", "each", "--crop"]
    result = saliency(*run, "--out", "out", "--json")
    assert "of 121 objects, only the 100 largest are written" in result.stderr
    assert [item["area"] for item in json.loads(result.stdout)["objects"]] == [36] * 100
    assert len(list(Path("out").glob("*.png"))) == 100


def test_several_jpegs_on_standard_input_are_reported(saliency):
    one = cv2.imencode(".jpg", IMAGE)[1].tobytes()
    assert "only the first" in saliency("extract", "-", "--method", "net", stdin=one * 2).stderr
    assert not saliency("extract", "-", "--method", "net", stdin=one).stderr
