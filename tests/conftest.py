import pytest
from click.testing import CliRunner
from hypothesis import settings

from saliency_cli.cli.main import saliency as command
from tests.helpers.workers import disable_workers

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def saliency(tmp_path, monkeypatch):
    """Run the command in an empty directory, and check its exit status.

    Starting workers takes longer than most tests, so only a call with --jobs starts any.
    """
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, stdin=None):
        words = list(map(str, arguments))
        with monkeypatch.context() as patch:
            if not {"--jobs", "-j"} & set(words):
                disable_workers(patch)
            result = CliRunner().invoke(command, words, stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        assert "unexpected" not in result.stderr
        return result

    return run


@pytest.fixture
def net(saliency):
    """`saliency`, with the small network as the method."""
    return lambda *arguments, **options: saliency(*arguments, "--method", "net", **options)
