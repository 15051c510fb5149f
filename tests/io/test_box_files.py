import pytest

from saliency_cli import UsageError
from saliency_cli.io.box_files import Hint, read_boxes, read_hints


@pytest.mark.parametrize(
    "text",
    [
        "Boxes, by hand\n\nfile;x_min;y_min;x_max;y_max\na.jpg;1,5;2;30;40\n",
        "sep=;\nx1;y1;x2;y2;Photo\n1.5;2;30;40;a.jpg;;\n",
        "file,x1,y1,x2,y2\nfile,x1,y1,x2,y2\n./a.jpg,1.5,2,30,40\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_spreadsheet_export_is_read(tmp_path, text, encoding):
    (tmp_path / "b.csv").write_text(text, encoding)
    assert read_boxes(tmp_path / "b.csv") == {"a.jpg": [(1.5, 2, 30, 40)]}


@pytest.mark.parametrize("header", ["", "file,x_min,y_min,x_max,y_max,method\n"])
def test_hint_has_box_method_or_both(tmp_path, header):
    file = tmp_path / "h.csv"
    file.write_text(header + 'a.jpg,,,,,Net\n"./=b,.jpg",1,2,3,4,smd\nc.jpg,1,2,3,4\n')
    boxes = ((1, 2, 3, 4),)
    expected = {"a.jpg": Hint((), "net"), "=b,.jpg": Hint(boxes, "smd"), "c.jpg": Hint(boxes)}
    assert read_hints(file) == expected
    file.write_text(header)
    assert read_hints(file) == {}


def test_strokes_are_relative_to_hints_file_and_listed_once(tmp_path):
    file = tmp_path / "h.csv"
    file.write_text("Strokes;file;x1;y1;x2;y2\n" + "s\\a.png;a.jpg;1;2;3;4\n" * 2 + ";b.jpg\n")
    expected = Hint(((1, 2, 3, 4),) * 2, None, (str(tmp_path / "s/a.png"),))
    assert read_hints(file) == {"a.jpg": expected, "b.jpg": Hint()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.jpg,1,2,3,4,best", "line 1: unknown method 'best'"),
        ("a.jpg,,,,,net\na.jpg,,,,,smd", "line 2: a.jpg already has"),
        ("a.jpg;1;2;1,200;900", "may mark thousands"),
        ("a.jpg;1;2,5;30;40\nb.jpg;1;2;1.200;900", "line 2: the point in 1.200"),
        ("a.jpg,0.1,0.2,0.8,0.9", "in pixels, not fractions"),
    ],
)
def test_ambiguous_hint_is_rejected(tmp_path, text, expected):
    (tmp_path / "h.csv").write_text(text)
    with pytest.raises(UsageError, match=expected):
        read_hints(tmp_path / "h.csv")
