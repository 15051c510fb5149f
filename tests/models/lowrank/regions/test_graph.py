import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra

from saliency_cli.models.lowrank.regions import Regions
from saliency_cli.models.lowrank.regions.graph import (
    RegionGraph,
    compute_shortest_paths,
    index_tree,
)


@given(st.integers(0, 10**6), st.integers(2, 25))
def test_shortest_paths_match_dijkstra(seed, node_count):
    rng, shape = np.random.default_rng(seed), (node_count, node_count)
    lengths = np.triu(rng.uniform(1, 30, shape), 1)
    lengths *= (rng.random(shape) < 0.2) | np.eye(node_count, k=1, dtype=bool)
    lengths += lengths.T
    distances = compute_shortest_paths(lengths, lengths > 0)
    assert np.allclose(distances, dijkstra(lengths), atol=node_count / 32)


def test_index_tree_is_nested_and_merges_similar_colors_first():
    stripes = Regions(np.arange(8).repeat(2) * np.ones((2, 1), int), (8, 1))
    graph = RegionGraph(stripes, np.float32([0, 1, 2, 30, 31, 32, 100, 101])[:, None], 0.1)
    tree = index_tree(graph, np.array([0.2, 2, 50]) * 400 * 300 / 8)
    assert tree[1:].tolist() == [[0] * 3 + [1] * 3 + [2] * 2, [0] * 6 + [1] * 2, [0] * 8]
