"""The sizes that the networks and their samples share."""

PIXELS_PER_TOKEN = 16
LAYER_CHANNELS = 384
TOKEN_CHANNELS = 3 * LAYER_CHANNELS
"""The concatenated outputs of three of DINOv2's layers."""
