"""The HTTP server of a live review. Routes take ids and indices, never a path."""

import csv
import io
import logging
import mimetypes
import secrets
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from pathlib import Path
from threading import Thread
from typing import Any

import msgspec
import waitress
from flask import Blueprint, Flask, Response, abort, current_app, request, send_file
from werkzeug.exceptions import HTTPException
from werkzeug.security import safe_join

from saliency_cli.config.presets import list_method_names
from saliency_cli.errors import FileError, SaliencyError, UsageError
from saliency_cli.io.digests import compute_digest
from saliency_cli.io.stroke_store import POLYLINE_EXTENSION, list_stored_paths, read_polyline
from saliency_cli.review.display_images import encode_display_image, encode_strokes_image
from saliency_cli.review.listing import FILTERS, describe_result, list_results
from saliency_cli.review.live_run import LiveRun
from saliency_cli.review.operations import Operation
from saliency_cli.review.results import UNFINISHED_NOTE, Result

MAX_REQUEST_BYTES = 1 << 20
_LOOPBACK_ADDRESS = "127.0.0.1"
_THREAD_COUNT = 16
_POLL_SECONDS = 1
_FIT_MAX_DIMENSION, _ZOOM_MAX_DIMENSION = 1600, 8192
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

routes = Blueprint("review", __name__)


class _EditRequest(msgspec.Struct):
    source: str
    """The digest of the image that the page shows."""
    operation: Operation


def serve_review(directory: Path, port: int, report_url: Callable[[str], object]) -> None:
    """Serve the review of `directory` until an interrupt. `port` 0 takes a free port."""
    token = secrets.token_urlsafe(24)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with closing(LiveRun(directory)) as live_run:
        try:
            server = waitress.create_server(
                create_app(live_run, token),
                host=_LOOPBACK_ADDRESS,
                port=port,
                threads=_THREAD_COUNT,
                max_request_body_size=MAX_REQUEST_BYTES,
            )
        except OSError as error:
            raise UsageError(f"cannot listen on --port {port}: {error.strerror}") from error
        # Not on this thread: an interrupt inside one of waitress's locks would leave it held.
        thread = Thread(target=server.run, daemon=True)
        thread.start()
        with suppress(KeyboardInterrupt):
            report_url(f"http://{_LOOPBACK_ADDRESS}:{server.effective_port}/{token}/")
            live_run.prepare_first_result()
            while thread.is_alive():
                time.sleep(_POLL_SECONDS)
        server.task_dispatcher.shutdown()  # It waits for the requests in progress.


def create_app(live_run: LiveRun, token: str) -> Flask:
    """Return the application, all of whose paths start with `token`."""
    # The Windows registry may map this extension to text/plain, which browsers do not run.
    mimetypes.add_type("text/javascript", ".js")
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.config.update(LIVE_RUN=live_run, TOKEN=token, MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES)
    app.register_blueprint(routes, url_prefix=f"/{token}")
    return app


@routes.before_app_request
def check_request() -> None:
    """Reject a request that lacks the token, or that another site may have caused."""
    # The port may differ from the server's, as through an SSH tunnel.
    if request.host.partition(":")[0] not in (_LOOPBACK_ADDRESS, "localhost"):
        abort(403, "the Host header is not this machine's loopback address")
    origin = f"http://{request.host}"
    if request.headers.get("Origin", origin) != origin:
        abort(403, "the Origin header is not this server's")
    token = request.path.removeprefix("/").partition("/")[0]
    if not secrets.compare_digest(token.encode(), current_app.config["TOKEN"].encode()):
        abort(403, "wrong token; open the URL that saliency review printed")


@routes.after_app_request
def add_headers(response: Response) -> Response:
    response.headers.update(_RESPONSE_HEADERS)
    return response


@routes.app_errorhandler(HTTPException)
def report_http_error(error: HTTPException) -> tuple[dict[str, Any], int]:
    return {"error": error.description}, error.code or 500


@routes.app_errorhandler(SaliencyError)
@routes.app_errorhandler(msgspec.DecodeError)
def report_user_error(error: Exception) -> tuple[dict[str, Any], int]:
    return {"error": str(error)}, 400


@routes.get("/")
def get_page() -> Response:
    return current_app.send_static_file("index.html")


@routes.get("/results")
def get_listing() -> dict[str, Any]:
    snapshot = _get_live_run().get_snapshot()
    record, results = snapshot.run
    if (filter_name := request.args.get("filter", "all")) not in FILTERS:
        abort(400, "unknown filter")
    current = snapshot.results_by_id.get(request.args.get("id", ""))
    config = record.header["config"]
    extract = config.get("extract", {}) if record.header["command"] == "extract" else {}
    return list_results(results, filter_name, request.args.get("query", ""), current) | {
        "filters": list(FILTERS),
        "note": "" if record.is_complete else UNFINISHED_NOTE,
        "method": "its map" if extract.get("maps") else config["method"],
        "methods": list_method_names(),
        "objects": extract.get("objects"),
    }


@routes.get("/results/<result_id>")
def get_result(result_id: str) -> dict[str, Any]:
    """With `wait`, first wait a moment for outputs that are being redone."""
    live_run = _get_live_run()
    is_done = live_run.wait_for_outputs(result_id, _POLL_SECONDS * ("wait" in request.args))
    result = _find_result(result_id)
    result.find_outputs()
    details = {"id": result_id, "isPending": not is_done, "outputs": _describe_outputs(result)}
    try:
        details |= _describe_edit(result)
    except FileError as error:  # The outputs can still be seen.
        return details | describe_result(result) | {"failure": str(error)}
    return details | describe_result(result)


@routes.post("/results/<result_id>/edits")
def save_edit(result_id: str) -> dict[str, Any]:
    """Respond only once the edit is on disk."""
    body = msgspec.json.decode(request.get_data(), type=_EditRequest)
    _get_live_run().save_operation(_find_result(result_id), body.source, body.operation)
    return get_result(result_id)


@routes.get("/results/<result_id>/image")
def get_image(result_id: str) -> Response:
    result = _find_result(result_id)
    max_dimension = _ZOOM_MAX_DIMENSION if "zoom" in request.args else _FIT_MAX_DIMENSION
    content, size = encode_display_image(result.image.path, _get_pixel_limit(result), max_dimension)
    headers = {"Image-Size": f"{size[0]}x{size[1]}"}
    return Response(content, mimetype="image/jpeg", headers=headers)


@routes.get("/results/<result_id>/preview")
def get_preview(result_id: str) -> Response:
    """The status is 204 if a request for another preview has superseded this one."""
    try:
        content = _get_live_run().request_preview(_find_result(result_id)).result()
    except CancelledError:
        return Response(status=204)
    return Response(content, mimetype="image/png")


@routes.get("/results/<result_id>/outputs/<int:index>")
def get_output(result_id: str, index: int) -> Response:
    result = _find_result(result_id)
    if index >= len(result.outputs) or not (path := _get_output_path(result, index)):
        abort(404)
    mimetype = {".jpg": "image/jpeg", ".webp": "image/webp"}.get(path.suffix, "image/png")
    return send_file(path.open("rb"), mimetype)


@routes.get("/results/<result_id>/strokes/<name>")
def get_strokes_image(result_id: str, name: str) -> Response:
    live_run, result = _get_live_run(), _find_result(result_id)
    if name not in (live_run.read_edit(result)[1].hint or result.hint).strokes:
        abort(404)
    (path,) = list_stored_paths(live_run.directory, [name])
    return Response(encode_strokes_image(path, _get_pixel_limit(result)), mimetype="image/png")


@routes.get("/decisions.csv")
def get_decisions() -> Response:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["file", "status", "output"])
    for result in _get_live_run().get_snapshot().run.results:
        for output in result.outputs or [""]:
            writer.writerow([_protect_path(result.label), result.status, _protect_path(output)])
    # The byte-order mark tells Excel that this is UTF-8.
    return Response(text.getvalue().encode("utf-8-sig", "backslashreplace"), mimetype="text/csv")


def _protect_path(path: str) -> str:
    """Return an equivalent path that a spreadsheet does not evaluate as a formula."""
    return f"./{path}" if path.startswith((*"=+-@ \t\r\n",)) else path


def _get_live_run() -> LiveRun:
    return current_app.config["LIVE_RUN"]


def _find_result(result_id: str) -> Result:
    result = _get_live_run().get_snapshot().results_by_id.get(result_id)
    return result or abort(404, "the latest run does not have this image")


def _get_pixel_limit(result: Result) -> float:
    return result.record.header["config"]["input"]["max_megapixels"]


def _get_output_path(result: Result, index: int) -> Path | None:
    """Return the path of an output, or None unless it is a file in the output directory."""
    path = safe_join(str(_get_live_run().directory), result.outputs[index])
    return Path(path) if path and Path(path).is_file() else None


def _describe_outputs(result: Result) -> list[dict[str, str]]:
    """Return the name and the URL of each output. The URL changes whenever the file does."""
    outputs = []
    for index, name in enumerate(result.outputs):
        if path := _get_output_path(result, index):
            version = compute_digest(f"{path.stat().st_ino} {path.stat().st_mtime_ns}")
            url = f"results/{result.id}/outputs/{index}?version={version}"
            outputs.append({"name": name, "url": url})
    return outputs


def _describe_edit(result: Result) -> dict[str, Any]:
    live_run = _get_live_run()
    source_digest, edit = live_run.read_edit(result)
    hint = edit.hint or result.hint
    strokes = [
        {"name": name, **msgspec.to_builtins(read_polyline(path))}
        if name.endswith(POLYLINE_EXTENSION)
        else {"name": name, "url": f"results/{result.id}/strokes/{name}"}
        for name, path in zip(
            hint.strokes, list_stored_paths(live_run.directory, hint.strokes), strict=True
        )
    ]
    return hint._asdict() | {
        "strokes": strokes,
        "source": source_digest,
        "revision": edit.revision,
        "canUndo": len(edit.history) > 1,
        "canRedo": bool(edit.undone),
    }
