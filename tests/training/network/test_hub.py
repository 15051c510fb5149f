"""Loading published weights."""

import hashlib

import numpy as np
import pytest

from saliency_cli import UsageError

pytest.importorskip("torch", reason="the extra `train` is not installed")

from safetensors.numpy import save

from saliency_cli.training.network.architecture import hub


def test_local_weights_are_verified_and_symlink_is_resolved(tmp_path):
    content = save({"a": np.ones(3)})
    (tmp_path / "blob").write_bytes(content)
    (tmp_path / "model.safetensors").symlink_to("blob")
    model = hub.HubModel("a/b", "main", hashlib.sha256(content).hexdigest())
    assert model.load_weights(tmp_path)["a"].sum() == 3
    with pytest.raises(UsageError, match=r"blob is not the published .* checksum"):
        hub.DINOV2.load_weights(tmp_path)


def test_download_sends_no_token_and_reports_offline(monkeypatch):
    calls = []

    def fail_download(*_, **options):
        calls.append(options)
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail_download)
    with pytest.raises(UsageError, match="Go online once"):
        hub.MOBILENET.load_weights(None)
    assert calls[0]["token"] is False
