import socket
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from saliency_cli.review.server import MAX_REQUEST_BYTES
from tests.helpers.review import KEEP_ARM, RUN, create_stroke, write_mistakes


@pytest.fixture
def client(saliency, open_review):
    write_mistakes("a")
    saliency(*RUN)
    return open_review()


def test_request_needs_token_host_and_origin(client):
    result = client.get_result("a")
    path, body = f"results/{result['id']}", {"source": result["source"], "operation": KEEP_ARM}
    for prefix, headers in [
        ("", {}),
        ("/other", {}),
        ("/token", {"Host": "review.invalid"}),
        ("/token", {"Host": "localhost.review.invalid"}),
        ("/token", {"Origin": "http://localhost:81"}),
        ("/token", {"Origin": "null"}),
    ]:
        for page in ("", "static/main.js", "results", f"{path}/image", f"{path}/outputs/0"):
            assert client.http.get(f"{prefix}/{page}", headers=headers).status_code == 403
        response = client.http.post(f"{prefix}/{path}/edits", json=body, headers=headers)
        assert response.status_code == 403
    assert not Path("out/.saliency-edits").exists()


def test_only_files_of_run_are_served(client):
    path = f"results/{client.get_result('a')['id']}"
    for page in ("a.png", "static/../server.py", f"{path}/outputs/1", f"{path}/strokes/a.png"):
        assert client.http.get(f"/token/{page}").status_code == 404
    record = Path("out/saliency-run.jsonl")
    record.with_name("new").write_text(record.read_text().replace('["a.png"]', '["../in/a.png"]'))
    record.with_name("new").replace(record)
    assert client.http.get(f"/token/{path}/outputs/0").status_code == 404


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ({"type": "AddBox", "box": [9, 9, 3, 3]}, "a width and a height"),
        ({"type": "SetMethod", "method": "best"}, "unknown method"),
        ({"type": "SetStatus", "status": "fine"}, "status"),
        (create_stroke("keep"), "points"),
        (create_stroke("keep", (1e30, 0)), "points"),
    ],
)
def test_invalid_operation_is_rejected(client, operation, expected):
    assert expected in client.save_edit("a", operation)["error"]
    assert not list(Path("out").glob(".saliency-edits/**/*.json"))


def test_server_listens_on_loopback_limits_requests_and_stops(saliency, start_server):
    write_mistakes("a")
    saliency(*RUN)
    server = start_server()
    url = urlsplit(server.url)
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [s.laddr for s in sockets if s.status == "LISTEN"] == [("127.0.0.1", url.port)]
    connection = HTTPConnection(url.netloc, timeout=60)
    headers = {"Content-Length": str(MAX_REQUEST_BYTES + 1)}
    connection.request("POST", f"{url.path}results/0/edits", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()
    server.process.terminate()
    assert server.process.wait(60) == 0


def test_invalid_call_is_rejected(saliency):
    write_mistakes("a")
    assert "run detect or extract" in saliency("review", "in", "--serve", status=2).stderr
    saliency(*RUN)
    assert "needs --serve" in saliency("review", "out", "--port", 0, status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        message = saliency("review", "out", "--serve", "--port", port, status=2).stderr
    assert f"cannot listen on --port {port}" in message
