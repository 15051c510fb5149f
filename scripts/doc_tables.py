"""Format Markdown tables, and rewrite the generated ones in docs/."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def format_row(cells: Sequence[str]) -> str:
    """Return one line of a Markdown table, with its newline."""
    return f"| {' | '.join(cells)} |\n"


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table."""
    return "".join(map(format_row, [header, ["---"] * len(header), *rows]))


def replace_table(name: str, table: str) -> None:
    """Write `table` between `<!-- table: NAME -->` and `<!-- end -->` in every page of docs/."""
    pattern = re.compile(rf"(<!-- table: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in (ROOT / "docs").glob("*.md"):
        text = pattern.sub(lambda match: match[1] + table + match[2], page.read_text("utf-8"))
        page.write_text(text, "utf-8")
