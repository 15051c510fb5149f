"""The import path in the pickles of release 0.2.0's maps, which users may have stored."""

from saliency_cli.maps import _attach_kind as _with_kind

__all__ = ["_with_kind"]
