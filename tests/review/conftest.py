from pathlib import Path

import pytest

from saliency_cli.review.live_run import LiveRun
from saliency_cli.review.server import create_app
from tests.helpers.browser import set_window_width
from tests.helpers.review import Client, Server
from tests.helpers.scripts import import_script


@pytest.fixture(scope="session")
def shared_browser():
    pytest.importorskip("selenium")
    try:
        browser = import_script("headless_browser").start_browser()
    except FileNotFoundError as error:
        pytest.skip(str(error))
    with browser:
        yield browser


@pytest.fixture
def browser(shared_browser):
    set_window_width(shared_browser, 1300)
    yield shared_browser
    shared_browser.get("about:blank")
    messages = [entry["message"] for entry in shared_browser.get_log("browser")]
    assert not [message for message in messages if "Uncaught" in message or "Policy" in message]


@pytest.fixture
def start_server():
    servers = []
    yield lambda: servers.append(Server()) or servers[-1]
    for server in servers:
        server.kill_process()


@pytest.fixture
def open_review():
    """Return a function that opens `out` in this process. Its client has Flask's as `http`."""
    live_runs = []

    def open_client(directory="out"):
        live_runs.append(LiveRun(Path(directory)))
        http = create_app(live_runs[-1], "token").test_client()

        def request_json(path, body=None):
            return http.open(f"/token/{path}", method="POST" if body else "GET", json=body).json

        client = Client(request_json)
        client.http = http
        return client

    yield open_client
    for live_run in live_runs:
        live_run.close()
