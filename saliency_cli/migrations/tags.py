"""Read version 1 tags, which store the method's family instead of the map's kind."""

from typing import Any

_KIND_BY_FAMILY = {"network": "probability", "low-rank": "score"}


def migrate_map_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return the `metadata` of a map's tag of any version with a `kind`, which may be None."""
    return {"kind": _KIND_BY_FAMILY.get(metadata.get("family", ""))} | metadata
