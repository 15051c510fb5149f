"""The kind of a map that the user supplies."""

import pytest

from saliency_cli.io.encode import encode_image
from saliency_cli.io.tags import Tag, embed_tag
from saliency_cli.io.user_maps import read_user_map
from tests.helpers.image_files import GRAY_PIXELS, RGB_PIXELS, load_small_image


@pytest.mark.parametrize(
    ("version", "metadata", "expected_kind"),
    [
        (1, {"family": "network"}, "probability"),
        (1, {"family": "low-rank"}, "score"),
        (1, {}, None),
        (3, {"kind": "matte"}, "matte"),
    ],
)
def test_kind_is_read_from_tag(tmp_path, version, metadata, expected_kind):
    path = tmp_path / "map.png"
    tag = Tag(version, "detect", "fingerprint", metadata=metadata)
    path.write_bytes(embed_tag(encode_image(GRAY_PIXELS), tag))
    assert read_user_map(path, load_small_image(RGB_PIXELS), 1).kind == expected_kind
