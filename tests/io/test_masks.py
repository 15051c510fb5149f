"""Masks and maps are read as data."""

import numpy as np
import pytest
from PIL import Image

from saliency_cli.io.masks import read_map, read_mask
from tests.helpers.image_files import LINEAR_GAMMA, P3_CHRM, create_png


@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
@pytest.mark.parametrize(
    "chunks",
    [
        {"gAMA": LINEAR_GAMMA, "cHRM": P3_CHRM},
        {"cICP": bytes([1, 8, 0, 1])},
        {"cICP": bytes([99, 13, 0, 0])},
    ],
)
def test_color_chunks_do_not_change_maps_or_masks(chunks, mode):
    values = np.arange(256, dtype=np.uint8).reshape(16, 16)
    content = create_png(Image.fromarray(values).convert(mode), chunks)
    assert np.array_equal(read_map(content, 1), values)
    assert np.array_equal(read_mask(content, 1, 128), values > 128)
