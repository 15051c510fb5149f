from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from saliency_cli import extract
from saliency_cli.matting.refiner import (
    CELL_SIZE,
    Refiner,
    compute_covering_tiles,
    find_outline_cells,
)
from saliency_cli.training.refiner.outline_errors import compute_outline_errors
from tests.helpers.mattes import GREEN, RED, blend_colors, draw_soft_disc, estimate_matte
from tests.helpers.scenes import (
    DATA,
    ROOT,
    compute_iou,
    create_scene,
    needs_data,
    read_pixels,
    save_image,
)


@pytest.mark.parametrize("scale", [6, 9])
def test_large_image_is_refined_at_full_resolution(scale):
    # The dimensions are odd, and are halved several times.
    alpha = draw_soft_disc(3 / scale, scale)[1:, 3:].astype(np.float32)
    pixels = cv2.merge(
        [cv2.convertScaleAbs(alpha * int(f - b) + int(b)) for f, b in zip(RED, GREEN, strict=True)]
    )
    assert np.abs(estimate_matte(pixels, cv2.resize(alpha, (160, 120))) - alpha).max() < 0.2


def test_network_cost_scales_with_outline_length(monkeypatch):
    input_sizes, predict_coefficients = [], Refiner._predict_coefficients

    def record_input_size(self, pixels, coarse_alpha):
        input_sizes[-1] += pixels.size
        return predict_coefficients(self, pixels, coarse_alpha)

    monkeypatch.setattr(Refiner, "_predict_coefficients", record_input_size)
    for scale in (3, 6):
        input_sizes.append(0)
        alpha = draw_soft_disc(1 / scale, scale)
        estimate_matte(blend_colors(alpha), alpha)
    assert input_sizes[1] < 2.8 * input_sizes[0]  # The area is four times as large.


def test_hair_missing_from_map_is_recovered():
    rng, hair = np.random.default_rng(0), np.zeros((900, 1200), np.uint8)
    for angle in rng.uniform(0, 2 * np.pi, 120):
        endpoints = np.outer([200, 290], [np.cos(angle), np.sin(angle)]) + np.array([600, 450])
        cv2.line(hair, *endpoints.astype(int), 255, 2)
    hair = cv2.resize(hair, (400, 300), interpolation=cv2.INTER_AREA) / 255
    body = draw_soft_disc(1)
    result = estimate_matte(blend_colors(np.maximum(body, hair)), cv2.GaussianBlur(body, (0, 0), 2))
    assert np.abs(result - hair)[body == 0].sum() < 0.5 * hair[body == 0].sum()


def test_thin_line_is_recovered_from_dilated_map():
    line, angles = np.zeros((300, 400), np.uint8), np.linspace(0, 25, 400)
    points = np.column_stack([60 + 11 * angles + 25 * np.cos(angles), 150 + 50 * np.sin(angles)])
    cv2.polylines(line, [points.astype(np.int32)], False, 255, 2, cv2.LINE_AA)
    saliency = cv2.GaussianBlur(cv2.dilate(line, np.ones((5, 5))), (0, 0), 2) / 300
    pixels = blend_colors(line / 255, np.array([20, 20, 90]), np.array([245, 240, 230]))
    assert compute_iou(saliency > 0.5, line > 127) < 0.5
    assert compute_iou(estimate_matte(pixels, saliency) > 0.5, line > 127) > 0.85


@given(arrays(bool, st.tuples(st.integers(1, 90), st.integers(1, 90))))
def test_tiles_cover_each_cell_once(cells):
    counts = np.zeros(cells.shape, int)
    for tile in compute_covering_tiles(cells.view(np.uint8)):
        counts[tile.slices] += 1
    assert counts.max() <= 1 and counts[cells].all()


@given(arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40))), st.integers(0, 9))
def test_outline_cells_match_reference_loop(alpha, radius):
    for cell, is_outline in np.ndenumerate(find_outline_cells(alpha, 20, radius)):
        y, x = (slice(max(n * CELL_SIZE - radius, 0), (n + 1) * CELL_SIZE + radius) for n in cell)
        assert is_outline == (alpha[y, x].max() > 20 and alpha[y, x].min() < 235)


def test_custom_weights_are_validated_and_invalidate_outputs(saliency):
    weights_directory = ROOT / "saliency_cli" / "weights"
    arguments = ["extract", "a.png", "--out", "out", "--method", "net"]
    arguments += ["--set", "refiner.weights=custom.onnx"]
    save_image("a.png", create_scene()[0])
    assert "custom.onnx" in saliency(*arguments, status=2).stderr
    Path("custom.onnx").write_bytes((weights_directory / "net.onnx").read_bytes())
    assert "not saliency-refiner" in saliency(*arguments, status=2).stderr
    weights = (weights_directory / "refiner.onnx").read_bytes()
    Path("custom.onnx").write_bytes(weights)
    saliency(*arguments)
    first_output = Path("out/a.png").read_bytes()
    Path("custom.onnx").write_bytes(weights.replace(b"pytorch", b"PyTorch"))
    saliency(*arguments)
    assert Path("out/a.png").read_bytes() != first_output


def test_outline_errors_match_manual_calculation():
    ground_truth = np.zeros((80, 160), np.uint8)
    ground_truth[:, 80:] = 255
    # The band extends two pixels to each side, and one of its four columns is wrong.
    alpha = np.where(np.arange(160) == 80, 0, ground_truth)
    absolute, squared, gradient = compute_outline_errors(alpha, ground_truth)
    assert (absolute, squared) == (0.25, 0.25) and gradient > 0
    assert compute_outline_errors(ground_truth, ground_truth) == (0, 0, 0)


@needs_data
@pytest.mark.parametrize("name", ["GT01", "GT13"])
def test_ground_truth_matte_is_unchanged_and_blurred_matte_improves(name):
    pixels = read_pixels(DATA / "mattes" / "images" / f"{name}.png")
    ground_truth = read_pixels(DATA / "mattes" / "masks" / f"{name}.png")
    blurred = cv2.GaussianBlur(ground_truth, (0, 0), 4)

    def compute_error(saliency):
        alpha = np.asarray(extract(pixels, saliency=saliency, show="mask"))
        return compute_outline_errors(alpha, ground_truth).absolute

    assert compute_error(ground_truth) < 0.005
    assert compute_error(blurred) < 0.6 * compute_outline_errors(blurred, ground_truth).absolute
