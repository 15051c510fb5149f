"""Control of the batch runner's worker processes."""

from types import SimpleNamespace


def disable_workers(monkeypatch):
    """Report a daemon process, in which the runner does a batch's work itself."""
    process = SimpleNamespace(daemon=True)
    monkeypatch.setattr("saliency_cli.batch.runner.current_process", lambda: process)
