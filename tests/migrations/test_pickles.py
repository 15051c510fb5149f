import pickle

import numpy as np


def test_map_pickled_by_second_release_opens():
    values = np.float32([[0, 0.5]])
    # The pickle of 0.2.0 calls saliency_cli.session._with_kind(values, kind).
    arguments = pickle.dumps((values, "score"), protocol=0).removesuffix(b".")
    saliency = pickle.loads(b"csaliency_cli.session\n_with_kind\n" + arguments + b"R.")
    assert saliency.kind == "score" and np.array_equal(saliency, values)
