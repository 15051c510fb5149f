"""Token merging (Bolya et al. 2023): similar patches share one token in later layers.

Sky and walls then cost almost nothing. Attention is not weighted by the number of patches in a
token, as the paper's is: on validation images that was worse.
"""

import numpy as np
from onnx import TensorProto

from saliency_cli.training.network.architecture.onnx_graph import Graph

_END = [2**31]


def merge_tokens(
    graph: Graph, tokens: str, normalized: str, token_indices: str, kept_count: str
) -> tuple[str, str]:
    """Reduce (1, N, C) `tokens` to (1, `kept_count`, C), by at most half. The class token stays.

    `token_indices` has the index of each patch's token. Returns the new tokens and indices.
    """
    add = graph.add_node
    centered = add("Sub", normalized, add("ReduceMean", normalized, [1]))
    directions = add("LpNormalization", add("Squeeze", centered, [0]), axis=1)
    count = add("Shape", tokens, start=1, end=2)
    indices = add("Range", np.int64(0), add("Squeeze", count), np.int64(1))

    # Each odd token is matched with the most similar even one. The best matches are merged.
    sources, targets = (add("Slice", indices, [start], _END, [0], [2]) for start in (1, 2))
    halves = (add("Gather", directions, half) for half in (sources, targets))
    similarity = add("Gemm", *halves, transB=1)
    matches = add("Gather", targets, add("ArgMax", similarity, axis=1, keepdims=0))
    scores = add("ReduceMax", similarity, [1], keepdims=0)
    best = add("TopK", scores, add("Sub", count, kept_count))
    removed = add("Gather", sources, best)
    destinations = add("ScatterElements", indices, removed, add("Gather", matches, best))
    is_kept = add("Cast", add("Equal", destinations, indices), to=TensorProto.INT64)
    new_indices = add("Gather", add("CumSum", is_kept, np.int64(0), exclusive=1), destinations)

    def sum_rows(rows: str, groups: str, group_count: str) -> str:
        """Return (1, `group_count`, C): the sums of (1, N, C) `rows` by (N,) `groups`."""
        shape = add("Concat", [1], group_count, add("Shape", rows, start=2), axis=0)
        groups = add("Expand", add("Reshape", groups, [1, -1, 1]), add("Shape", rows))
        zeros = add("ConstantOfShape", shape)
        return add("ScatterElements", zeros, groups, rows, axis=1, reduction="add")

    # A new token is the mean over its patches, so an old one is weighted by its patch count.
    ones = add(
        "Expand", np.float32(1), add("Concat", [1], add("Shape", token_indices), [1], axis=0)
    )
    weights = add("Max", sum_rows(ones, token_indices, count), np.float32(1))
    sums = (sum_rows(x, new_indices, kept_count) for x in (add("Mul", tokens, weights), weights))
    return add("Div", *sums), add("Gather", new_indices, token_indices)
