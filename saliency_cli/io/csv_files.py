"""Read CSV files as users and spreadsheets save them."""

import csv
import io
import re
from pathlib import Path

from saliency_cli.errors import UsageError
from saliency_cli.io.text import read_text

_MAX_BYTES = 256 << 20
_SAMPLE_LINE_COUNT = 20


def read_rows(file: Path) -> list[tuple[int, list[str]]]:
    """Return the line number and stripped cells of each non-empty row of `file`.

    The delimiter is a comma, a semicolon or a tab. Excel's first line `sep=;` is ignored.
    """
    text = re.sub(r"\Asep=.(?=[\r\n])", "", read_text(file, max_bytes=_MAX_BYTES))
    sample = [line for line in text[: 1 << 16].splitlines() if line.strip()][:_SAMPLE_LINE_COUNT]
    # A comma loses a tie, since it may be a decimal separator or part of a name.
    delimiter = max("\t;,", key=lambda candidate: sum(candidate in line for line in sample))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise UsageError(f"{file}, line {reader.line_num} is not CSV: {error}") from error
    return [(line, cells) for line, cells in rows if any(cells)]


def parse_number(cell: str) -> float:
    """Return the number in `cell`, which may have a decimal comma, or raise ValueError."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell):
        raise ValueError(f"the comma in {cell} may mark thousands or decimals; remove it")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise ValueError(f"{cell!r:.40} is not a number") from None
