import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from saliency_cli import FileError, detect, extract
from tests.helpers.review import ARM, BODY, HOLE, IMAGE, STRAY, WRONG_MAP
from tests.helpers.scenes import compute_iou, read_images, read_pixels, save_image, to_gray

KEEP, ERASE = (255, 255, 255, 255), (0, 0, 0, 255)
ARM_STROKE, HOLE_STROKE = (KEEP, (105, 76), (118, 76)), (ERASE, (47, 60), (53, 60))
STRAY_STROKE = ERASE, (135, 22), (135, 22)


def draw_strokes(*lines, scale=1):
    strokes = np.zeros((120 * scale, 160 * scale, 4), np.uint8)
    for color, *ends in lines:
        cv2.line(strokes, *(np.multiply(end, scale).tolist() for end in ends), color, 2 * scale)
    return strokes


def extract_alpha(strokes, image=IMAGE, saliency=WRONG_MAP, **options):
    return np.asarray(extract(image, saliency=saliency, strokes=strokes, show="mask", **options))


@pytest.mark.parametrize("options", [{}, {"rule": "level"}, {"hard_edges": True}])
@pytest.mark.parametrize(
    ("line", "part"), [(ARM_STROKE, ARM), (HOLE_STROKE, HOLE), (STRAY_STROKE, STRAY)]
)
def test_short_stroke_changes_its_whole_part_and_nothing_else(line, part, options):
    before, after = (extract_alpha(s, **options) for s in (None, draw_strokes(line)))
    assert compute_iou((before > 127) != (after > 127), part) > 0.85
    is_far = cv2.dilate(to_gray(part), np.ones((9, 9))) == 0
    assert np.array_equal(before[is_far], after[is_far])


def test_large_image_takes_strokes_of_lower_resolution():
    image = cv2.resize(IMAGE, None, fx=8, fy=8)
    strokes = draw_strokes(ARM_STROKE, HOLE_STROKE, STRAY_STROKE)
    alpha = extract_alpha(strokes, image)[4::8, 4::8]
    assert compute_iou(alpha > 127, BODY & ~HOLE | ARM) > 0.96
    cutout = extract(image, saliency=WRONG_MAP, strokes=strokes, size="100x100")
    assert cutout.info["objects"][0]["box"] == pytest.approx((144, 184, 1200, 784), abs=12)


def test_stroke_that_overshoots_its_part_does_not_spread_beyond_it():
    alpha = extract_alpha(draw_strokes((KEEP, (95, 76), (151, 76))))
    assert compute_iou(alpha > 127, BODY | STRAY | ARM) > 0.95


def test_stroke_on_right_region_changes_nothing():
    strokes = draw_strokes((KEEP, (70, 45), (75, 70)), (ERASE, (10, 110), (150, 110)))
    assert np.array_equal(extract_alpha(strokes), extract_alpha(None))


POINTS = st.tuples(st.integers(0, 159), st.integers(0, 119))


@settings(max_examples=10)
@given(st.lists(st.tuples(st.sampled_from([KEEP, ERASE]), POINTS, POINTS), min_size=1, max_size=4))
def test_every_stroke_is_obeyed_in_final_alpha(lines):
    strokes = draw_strokes(*lines)
    alpha = extract_alpha(strokes, hints=(5, 5, 100, 110), objects="largest")
    is_painted = strokes[..., 3] > 0
    assert np.array_equal(alpha[is_painted], strokes[is_painted, 0])


@pytest.mark.parametrize("method", ["sr", "net"])
def test_strokes_correct_map_of_any_method(method):
    saliency = detect(IMAGE, method, strokes=draw_strokes(ARM_STROKE, STRAY_STROKE))
    assert (saliency[ARM] > 0.5).mean() > 0.85 and (saliency[STRAY] > 0.5).mean() < 0.1


def test_keep_stroke_leaves_transparent_pixels_transparent():
    image = np.dstack([IMAGE, to_gray(BODY)])
    assert not extract_alpha(draw_strokes(ARM_STROKE), image)[~BODY].any()


@pytest.mark.parametrize("size", [(1, 1), (2, 500), (500, 2)])
def test_degenerate_image_takes_strokes(size):
    image, strokes = np.zeros((*size, 3), np.uint8), np.full((*size, 4), 255, np.uint8)
    assert np.asarray(extract(image, "sr", strokes=strokes, show="mask")).min() == 255


def encode_png(image, **options):
    image.save(file := io.BytesIO(), "png", **options)
    return file.getvalue()


def test_files_of_paint_programs_give_same_result():
    strokes = draw_strokes(ARM_STROKE, HOLE_STROKE)
    image, is_painted = Image.fromarray(strokes), strokes[..., 3] > 0
    antialiased = np.where(is_painted[..., None], strokes, np.uint8([200, 30, 90, 0]))
    antialiased[~is_painted & (cv2.dilate(strokes[..., 3], np.ones((3, 3))) > 0), 3] = 90
    antialiased[is_painted, 3] = 230
    keyed = Image.fromarray(np.where(is_painted, strokes[..., 0], np.uint8(128)))
    files = [
        io.BytesIO(encode_png(image)),
        encode_png(image.convert("LA")),
        encode_png(image.quantize(4)),
        encode_png(keyed, transparency=128),
        encode_png(Image.fromarray(antialiased)),
        cv2.imencode(".png", strokes.astype(np.uint16) * 257)[1].tobytes(),
    ]
    expected = extract_alpha(strokes, rule="level")
    for file in files:
        assert np.array_equal(extract_alpha(file, rule="level"), expected)


@pytest.mark.parametrize(
    ("strokes", "expected"),
    [
        (draw_strokes(ARM_STROKE)[..., :3], "no transparency"),
        (draw_strokes(ARM_STROKE)[:100], "160x100 has another aspect ratio"),
        (draw_strokes(((255, 0, 0, 255), (5, 5), (9, 9))), "other than black and white"),
        (draw_strokes(((128, 128, 128, 255), (5, 5), (9, 9))), "other than black and white"),
        (draw_strokes(((0, 0, 0, 60), (5, 5), (9, 9))), "translucent"),
        (b"text", "its strokes: not an image"),
    ],
)
def test_invalid_strokes_are_rejected_with_cause(strokes, expected):
    with pytest.raises(FileError, match=expected):
        extract_alpha(strokes)


def test_strokes_of_hints_file_are_applied_and_stored(saliency):
    for name in "ab":
        save_image(f"in/{name}.png", IMAGE)
        save_image(f"maps/{name}.png", WRONG_MAP)
    path = save_image("in/a-strokes.png", draw_strokes(ARM_STROKE))
    Path("in/hints.csv").write_text("file,strokes\na.png,a-strokes.png\n")
    run = ["extract", "in", "--maps", "maps", "--show", "mask", "--out", "out"]
    assert "2 done" in saliency(*run, "--hints", "in/hints.csv").stderr
    alpha = read_pixels("out/a.png")
    assert np.array_equal(alpha, extract_alpha(path)) and alpha[ARM].mean() > 220
    assert np.array_equal(alpha, extract_alpha(None, "in/a.png", hints="in/hints.csv"))

    save_image(path, draw_strokes(HOLE_STROKE))
    assert "1 done, 1 skipped" in saliency(*run, "--hints", "in/hints.csv").stderr
    path.unlink()
    assert "2 done" in saliency(*run, "--hard-edges").stderr
    assert read_pixels("out/a.png")[HOLE].mean() < 30 < read_pixels("out/b.png")[HOLE].mean()

    outputs = read_images("out")
    message = saliency(*run, "--hard-edges", "--hints", "in/hints.csv", status=1).stderr
    assert "cannot read its strokes" in message and "a-strokes.png" in message
    assert read_images("out") == outputs
