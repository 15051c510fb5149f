"""`saliency_cli.evaluate` with arrays and worker processes."""

import multiprocessing

import numpy as np
import pytest
from PIL import Image

from saliency_cli import FileError, UsageError, evaluate
from tests.helpers.evaluation import MAP, MASK, write_pairs
from tests.helpers.scenes import save_image, to_gray


def list_scores(result):
    return [[row[metric] for metric in result.metric_names] for row in result.summary]


@pytest.mark.usefixtures("saliency")
def test_arrays_and_files_score_equally():
    masks, maps = [MASK, np.roll(MASK, 9)], [MAP, MAP[::-1]]
    for number in range(2):
        save_image(f"masks/{number}.png", to_gray(masks[number]))
        save_image(f"maps/{number}.png", maps[number])
    expected = list_scores(evaluate("maps", "masks", jobs=1))
    for arguments in [
        (maps, masks),
        (np.stack(maps) / 255, np.stack(masks).astype(int)),
        (np.stack(maps)[:, None], map(Image.fromarray, masks)),
        ({"ours": iter(maps)}, "masks"),
        ("maps", ["masks/0.png", masks[1]]),
    ]:
        assert list_scores(evaluate(*arguments, jobs=1)) == expected
    assert evaluate(MAP, MASK).summary[0]["images"] == 1
    summary = evaluate([maps, masks], masks, jobs=1).summary
    assert [(row["name"], row["mae"] == 0) for row in summary[:2]] == [
        ("maps 1", False),
        ("maps 2", True),
    ]


@pytest.mark.usefixtures("saliency")
def test_unpairable_or_invalid_arrays_are_rejected():
    with pytest.raises(UsageError, match="2 masks, but 1 maps"):
        evaluate([MAP], [MASK, MASK])
    with pytest.raises(FileError, match=r"must lie in \[0, 1\].* on 1"):
        evaluate([MAP, MAP * 1.0], [MASK, MASK], jobs=1)
    write_pairs("2", "10")
    with pytest.raises(UsageError, match="as numbers"):
        evaluate([MAP, MAP], "masks")


# Large enough that workers are started.
LARGE_INPUTS = (
    [np.tile([True, True, False, False], (2000, 500))] * 2,
    [np.tile([True, False, False, False], (2000, 500))] * 2,
)


def test_evaluate_runs_in_a_daemon_process():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for jobs in (1, None):
            options = {"jobs": jobs, "measures": ["mae"]}
            result = pool.apply_async(evaluate, LARGE_INPUTS, options).get(120)
            assert result.summary[0]["mae"] == pytest.approx(0.25)


def test_negative_jobs_are_accepted():
    result = evaluate(*LARGE_INPUTS, measures=["mae"], jobs=-1)
    assert result.summary[0]["mae"] == pytest.approx(0.25)
