"""The errors that a user can fix, and message formatting. Any other exception is a bug."""

from collections.abc import Sequence


class SaliencyError(Exception):
    """Base class of the errors whose message is written for the user."""


class UsageError(SaliencyError, ValueError):
    """The call, the config or a trained file is wrong, so no work can start."""


class FileError(SaliencyError):
    """One file cannot be read or written. The rest of a batch continues."""


class LowConfidenceError(FileError):
    """The confidence of an image's cut-out is under `extract.min_confidence`."""

    def __init__(self, confidence: float, min_confidence: float) -> None:
        super().__init__(confidence, min_confidence)
        self.confidence = confidence

    def __str__(self) -> str:
        return "its confidence {} is under --min-confidence {}".format(*self.args)


# OpenCV and onnxruntime have no exception class for a failed allocation.
_OUT_OF_MEMORY_MESSAGES = ("MemoryError", "Insufficient memory", "Failed to allocate", "bad_alloc")


def format_unexpected_error(error: Exception) -> str:
    """Return a one-line message for an exception that is not a SaliencyError."""
    text = " ".join(f"{type(error).__name__}: {error}".split())
    if any(message in text for message in _OUT_OF_MEMORY_MESSAGES):
        return "out of memory; try fewer --jobs"
    return f"unexpected {text} (--verbose shows where)"


def format_truncated_list(names: Sequence[str], max_count: int = 10) -> str:
    """Join the first `max_count` of `names` for a message, and count the rest."""
    remainder = len(names) - max_count
    return ", ".join(names[:max_count]) + f" and {remainder} more" * (remainder > 0)
