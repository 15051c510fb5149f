"""Load a config from YAML text."""

from saliency_cli.config.loading import load_config


def load_config_text(directory, text, settings=None, **options):
    """Write `text` to c.yaml in `directory`, and load it with the flags `settings`."""
    (directory / "c.yaml").write_text(text)
    return load_config(directory / "c.yaml", settings, **options)
