"""Messages for the user, on standard error."""

import sys


def log_warning(message: str) -> None:
    """Print `message` even under --quiet, above the progress bar if there is one."""
    if tqdm_module := sys.modules.get("tqdm"):
        tqdm_module.tqdm.write(message, file=sys.stderr)
    else:
        print(message, file=sys.stderr)
