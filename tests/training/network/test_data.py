"""Generated images and augmentation."""

import cv2
import numpy as np
import pytest

from saliency_cli.config.loading import load_config

pytest.importorskip("torch", reason="the extra `train` is not installed")


@pytest.mark.parametrize("index", range(8))
def test_generated_image_is_seeded_and_aligned_with_mask(index):
    from saliency_cli.training.network.synthetic_images import SyntheticImage

    generator = SyntheticImage(load_config(None, {"method": "net"}), index, [], None, None)
    pixels, mask = generator.generate_pair()
    assert np.array_equal(pixels, generator.generate_pair()[0]) and mask.any()
    edges = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3))).max(axis=2)
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 127
    assert edges[outline].mean() > 1.5 * edges[mask == 0].mean()


def test_distillation_target_is_warped_with_image():
    from saliency_cli.training.network.augment import warp_sample

    rows, columns = np.indices((256, 256))
    mask = ((rows + 2 * columns) / 3).astype(np.uint8)
    target = cv2.resize(mask, (16, 16), interpolation=cv2.INTER_AREA)[..., None]
    sample = {"image": np.zeros((256, 256, 3), np.uint8), "mask": mask, "teacher_tokens": target}
    for seed in range(10):
        view = warp_sample(sample, 192, 1, np.random.default_rng(seed))
        expected = cv2.resize(view["mask"], (12, 12), interpolation=cv2.INTER_AREA)
        assert np.abs(view["teacher_tokens"][..., 0] - expected)[2:-2, 2:-2].max() < 1.5


@pytest.mark.parametrize("kind", ["lattice", "wheel", "chain"])
def test_structure_has_holes(kind):
    from scipy.ndimage import binary_fill_holes

    from saliency_cli.training.graphics import generate_graphic

    mask = generate_graphic(np.random.default_rng(1), 300, kind)[..., 3] > 127
    assert binary_fill_holes(mask).sum() > 1.1 * mask.sum() > 0


def test_cropped_tokens_stay_aligned_with_mask():
    from saliency_cli.training.network.augment import crop_sample

    tokens = np.arange(64, dtype=np.uint8).reshape(8, 8, 1)
    mask = tokens[..., 0].repeat(16, 0).repeat(16, 1)
    sample = {"image": np.zeros((128, 128, 3), np.uint8), "mask": mask, "tokens": tokens}
    for seed in range(6):
        view = crop_sample(sample, 6, np.random.default_rng(seed))
        assert np.array_equal(view["mask"][8::16, 8::16], view["tokens"][..., 0])
