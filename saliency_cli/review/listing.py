"""Filter a run's results, and select the few around the current one for the page."""

from collections.abc import Callable
from typing import Any

from saliency_cli.batch.naming import fold_name
from saliency_cli.review.results import Result

WINDOW_LENGTH = 40

FILTERS: dict[str, Callable[[Result], bool]] = {
    "all": lambda _: True,
    "unreviewed": lambda result: result.status == "unreviewed",
    "approved": lambda result: result.status == "approved",
    "rejected": lambda result: result.status == "rejected",
    "edited": lambda result: "hint" in result.line,
    "low confidence": lambda result: result.has_low_confidence,
    "failed": lambda result: "reason" in result.line,
}


def list_results(
    results: list[Result], filter_name: str, query: str, current: Result | None
) -> dict[str, Any]:
    """Return the count of each filter, and the window of matches that has `current`.

    `current` is listed even if it no longer matches, so that it has neighbors. If it is None, the
    first match takes its place.
    """
    is_match, query = FILTERS[filter_name], fold_name(query)
    matches = [
        result
        for result in results
        if result is current or (is_match(result) and (not query or query in result.search_key))
    ]
    index = matches.index(current) if current else 0
    start = index - index % WINDOW_LENGTH

    def get_id(position: int) -> str | None:
        return matches[position].id if 0 <= position < len(matches) else None

    return {
        "counts": {name: sum(map(test, results)) for name, test in FILTERS.items()},
        "matchCount": len(matches),
        "index": index,
        "ids": {
            "current": get_id(index),
            "previous": get_id(index - 1),
            "next": get_id(index + 1),
            "previousWindow": get_id(start - 1),
            "nextWindow": get_id(start + WINDOW_LENGTH),
        },
        "rows": [
            {"id": result.id, **describe_result(result)}
            for result in matches[start : start + WINDOW_LENGTH]
        ],
    }


def describe_result(result: Result) -> dict[str, Any]:
    """Return what both pages show beside an image."""
    return {
        "label": result.label,
        "status": result.status,
        "confidence": result.line.get("confidence"),
        "hasLowConfidence": result.has_low_confidence,
        "failure": result.line.get("reason"),
    }
