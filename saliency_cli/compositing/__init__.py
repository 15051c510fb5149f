"""From an alpha to a finished output: objects, framing, background and shadow."""
