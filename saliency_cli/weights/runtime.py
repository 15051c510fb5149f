"""Open onnxruntime sessions. No other module imports onnxruntime."""

import json
import os
from pathlib import Path
from typing import Any, TypeAlias

from saliency_cli.errors import UsageError
from saliency_cli.threads import get_thread_count

HEADER_KEY = "saliency"
"""The metadata key that holds the header of this project's ONNX files."""
_PROVIDER_PACKAGES = {
    "cuda": "onnxruntime-gpu",
    "tensorrt": "onnxruntime-gpu",
    "dml": "onnxruntime-directml",
    "openvino": "onnxruntime-openvino",
    "qnn": "onnxruntime-qnn",
}

# onnxruntime reads this once, on import. By default, it stores a device id and reports over HTTPS.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime  # noqa: E402

OnnxSession: TypeAlias = onnxruntime.InferenceSession  # noqa: UP040 (a `type` cannot be called)


def open_session(path: Path, content: bytes | None = None, *, device: str = "cpu") -> OnnxSession:
    """Return a thread-safe session of the file at `path`, or of `content` if it is given."""
    provider = _find_provider(device)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = get_thread_count()
    options.log_severity_level = 4
    # The memory pattern allocates 50 MB more, and gains no speed.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = OnnxSession(content or path, options, providers=[provider], enable_fallback=False)
    except Exception as error:  # onnxruntime's exceptions share no narrower base.
        reason = " ".join(str(error).split())
        raise UsageError(f"onnxruntime cannot load {path}: {reason}") from error
    if provider not in session.get_providers():  # onnxruntime would silently use the CPU.
        raise UsageError(f"--device {device}: {provider} did not start; check its driver's version")
    session._model_bytes = None  # Kept only to fall back on another provider, and 28 MB large.
    return session


def _find_provider(device: str) -> str:
    """Return the execution provider named `device`, such as CUDAExecutionProvider for `cuda`."""
    providers = {
        provider.removesuffix("ExecutionProvider").lower(): provider
        for provider in onnxruntime.get_all_providers()
        if provider != "AzureExecutionProvider"  # It calls a remote endpoint.
    }
    if not (provider := providers.get(device.lower())):
        raise UsageError(f"--device is one of {', '.join(sorted(providers))}; not {device!r:.60}")
    if provider not in onnxruntime.get_available_providers():
        package = _PROVIDER_PACKAGES.get(device.lower(), f"a build with {provider}")
        raise UsageError(f"--device {device} needs {package} in place of the package onnxruntime")
    return provider


def read_header(session: OnnxSession) -> dict[str, Any]:
    """Return the header in the metadata of `session`, or {} for a third-party network."""
    return dict(json.loads(session.get_modelmeta().custom_metadata_map.get(HEADER_KEY, "{}")))
