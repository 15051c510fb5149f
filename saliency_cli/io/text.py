"""Read the text files that users write: YAML configs and CSV tables."""

import json
from pathlib import Path

from saliency_cli.errors import UsageError


def read_text(file: Path, *, max_bytes: int) -> str:
    """Return the text of a UTF-8 or UTF-16 `file` of at most `max_bytes`, or raise UsageError."""
    try:
        with file.open("rb") as stream:
            content = stream.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise UsageError(f"{file} is past the limit of {max_bytes >> 10:,} KB for such a file")
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{file} is not UTF-8 text; save it as UTF-8") from error
