"""The CSV files that `--boxes` takes."""

import pytest

from saliency_cli import UsageError
from saliency_cli.io.box_files import read_boxes

BOXES = {"a b.jpg": [(1, 2, 30, 40), (5, 5, 9, 9)]}


@pytest.mark.parametrize(
    "text",
    [
        "file,x_min,y_min,x_max,y_max\na b.jpg,1,2,30,40\na b.jpg,5,5,9,9\n",
        '\ufeffFile, X1, Y1, X2, Y2\r\n"a b.jpg", 1, 2, 3e1, 40.0\r\n,,,,\r\na b.jpg,5,5,9,9',
        "a b.jpg;1;2;30;40\n\na b.jpg;5;5;9;9\n",
        "class\txmin\txmax\tymin\tymax\tfilename\n"
        "cat\t1\t30\t2\t40\ta b.jpg\ncat\t5\t9\t5\t9\ta b.jpg",
    ],
)
def test_box_file_dialects_are_parsed(tmp_path, text):
    (tmp_path / "b.csv").write_bytes(text.encode())
    assert read_boxes(tmp_path / "b.csv") == BOXES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("file,x,y,width,height\na.jpg,1,2,3,4", "line 1: expected file,x_min"),
        ("a.jpg,1,2,3,4\na.jpg,9,2,3,4", "line 2: needs"),
        ("a.jpg,1,2,nan,4", "line 1: needs"),
        ("a.jpg,0.1,0.1,0.5,0.9", "in pixels"),
        ("", "no boxes"),
    ],
)
def test_invalid_box_file_is_rejected(tmp_path, text, expected):
    (tmp_path / "b.csv").write_text(text)
    with pytest.raises(UsageError, match=expected):
        read_boxes(tmp_path / "b.csv")
