"""Read box files for training and hints: CSV with an image's name and two corners in each row."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from saliency_cli.config.presets import list_method_names
from saliency_cli.errors import FileError, UsageError
from saliency_cli.geometry import Box, Size
from saliency_cli.io.csv_files import parse_number, read_rows

_FILE_COLUMNS = ("file", "filename", "image", "path", "name")
_CORNER_COLUMNS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("left", "top", "right", "bottom"),
)
_HINT_COLUMNS = ("method", "strokes")
_THOUSANDS_POINT = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_ROW_FORMAT = "file,x_min,y_min,x_max,y_max"


class Hint(NamedTuple):
    """The user's input for one image."""

    boxes: tuple[Box, ...] = ()
    method: str | None = None
    strokes: tuple[str, ...] = ()
    """Strokes files, each covering the earlier ones: paths or, once stored, names in the store."""
    objects: Literal["all", "largest", "each"] | None = None
    """It overrides `extract.objects`."""

    def merge_hint(self, other: Hint) -> Hint:
        """Return this hint with the boxes and strokes of `other`, and its method if it has one."""
        strokes = tuple(dict.fromkeys(self.strokes + other.strokes))
        return Hint(self.boxes + other.boxes, other.method or self.method, strokes, self.objects)

    def check_boxes(self, image_size: Size) -> None:
        """Raise FileError if a box lies entirely outside an image of `image_size`."""
        width, height = image_size
        for box in self.boxes:
            if box.x_min >= width or box.y_min >= height or min(box.x_max, box.y_max) <= 0:
                corners = ",".join(f"{value:g}" for value in box)
                raise FileError(f"the hint's box {corners} lies outside the {width}x{height} image")


NO_HINT = Hint()


def read_boxes(file: Path) -> dict[str, list[Box]]:
    """Return the boxes in `file` by image name. With a header, the columns may be in any order."""
    boxes = {name: list(hint.boxes) for name, hint in _read_box_file(file, methods=None).items()}
    if not boxes:
        raise UsageError(f"{file} has no boxes; its rows are {_ROW_FORMAT}")
    return boxes


def read_hints(file: Path) -> dict[str, Hint]:
    """Return the hints by image name, from a box file with optional `method` and `strokes`.

    A row with only a name gives NO_HINT, which removes the image's earlier hint.
    """
    return _read_box_file(file, methods=list_method_names())


def _read_box_file(file: Path, *, methods: list[str] | None) -> dict[str, Hint]:
    """Merge the rows of each image. If `methods` is None, a row has a box and no method."""
    rows, column_indices = read_rows(file), None
    for row_index, (_, cells) in enumerate(rows):
        if column_indices := _parse_header(cells):
            rows = rows[row_index + 1 :]
        if column_indices or sum(map(bool, cells)) >= 5:  # A shorter row may be a title.
            break
    _reject_thousands_points(file, rows)
    hints: dict[str, Hint] = {}
    for line_number, cells in rows:
        if column_indices and _parse_header(cells) == column_indices:  # Concatenated files.
            continue
        try:
            name, hint = _parse_row(cells, column_indices, methods)
            previous = hints.get(name, NO_HINT)
            if previous.method and hint.method not in (None, previous.method):
                raise ValueError(f"{name} already has the method {previous.method}")
        except ValueError as error:
            raise UsageError(f"{file}, line {line_number}: {error}") from None
        paths = tuple(str(file.absolute().parent / path) for path in hint.strokes)
        hints[name] = previous.merge_hint(hint._replace(strokes=paths))
    if max((max(box) for hint in hints.values() for box in hint.boxes), default=2) <= 1:
        raise UsageError(f"{file}: corners must be in pixels, not fractions of the image")
    return hints


def _reject_thousands_points(file: Path, rows: list[tuple[int, list[str]]]) -> None:
    """Reject 1.200 in a file that has decimal commas, where it probably means 1200."""
    if any("," in cell and re.fullmatch(r"\d+,\d+", cell) for _, cells in rows for cell in cells):
        for line_number, cells in rows:
            if cell := next(filter(_THOUSANDS_POINT.fullmatch, cells), None):
                raise UsageError(
                    f"{file}, line {line_number}: the point in {cell} may mark thousands or "
                    "decimals; remove it, or write a decimal comma"
                )


def _parse_header(cells: list[str]) -> list[int] | None:
    """Return the indices of the file, the corners and _HINT_COLUMNS, or None if no header.

    An absent column has the index -1. A file with one of _HINT_COLUMNS needs no corners.
    """
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    has_corners = any(set(corners) & set(names) for corners in _CORNER_COLUMNS)
    has_only_hints = not has_corners and bool(set(_HINT_COLUMNS) & set(names))
    for corners in _CORNER_COLUMNS:
        if set(corners) <= set(names) or has_only_hints:
            other_names = [name for name in names if name and name not in corners + _HINT_COLUMNS]
            file_column = next(
                (name for name in (*_FILE_COLUMNS, *other_names) if name in names), ""
            )
            if file_column not in names:
                return None
            columns = file_column, *corners, *_HINT_COLUMNS
            return [names.index(name) if name in names else -1 for name in columns]
    return None


def _parse_row(
    cells: list[str], column_indices: list[int] | None, methods: list[str] | None
) -> tuple[str, Hint]:
    """Return the image name and the hint in one row, or raise ValueError."""
    # With no header, an extra cell is ambiguous: it may be part of a name with a comma.
    if not column_indices and any(cells[6 if methods else 5 :]):
        raise ValueError(f"expected {_ROW_FORMAT}, not {','.join(cells)!r:.80}")
    cells = [cells[i] if 0 <= i < len(cells) else "" for i in column_indices or range(7)]
    name, corner_cells = cells[0], cells[1:5]
    method, strokes = (cells[5].lower(), cells[6].replace("\\", "/")) if methods else ("", "")
    hint = Hint((), method or None, (strokes,) if strokes else ())
    if methods and method and method not in methods:
        raise ValueError(f"unknown method {method!r:.40}; the methods are {', '.join(methods)}")
    name = name.replace("\\", "/").removeprefix("./")
    if name and methods and not any(corner_cells):
        return name, hint
    try:
        box = Box._make(map(parse_number, corner_cells))
    except ValueError as error:
        raise ValueError(f"expected {_ROW_FORMAT}, but {error}") from None
    if not (name and -1e9 < box.x_min < box.x_max < 1e9 and -1e9 < box.y_min < box.y_max < 1e9):
        raise ValueError("needs a file, x_min < x_max and y_min < y_max")
    return name, hint._replace(boxes=(box,))
