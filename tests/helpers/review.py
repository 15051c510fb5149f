"""A run with known mistakes, a review server in its own process, and calls to it."""

import json
import os
import subprocess
import sys
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

from tests.helpers.scenes import ROOT, create_scene, draw_disc, save_image, to_gray

BODY, HOLE, STRAY = draw_disc((55, 60), 38), draw_disc((50, 60), 14), draw_disc((135, 22), 14)
ARM = np.zeros_like(BODY)
ARM[68:84, 85:150] = True
ARM &= ~BODY
IMAGE = create_scene(mask=BODY & ~HOLE | STRAY)[0]
IMAGE[ARM] = 225, 200, 170
WRONG_MAP = to_gray(BODY | STRAY)
"""It fills the hole, lacks the arm, and has a stray object."""
RUN = ["extract", "in", "--maps", "maps", "--out", "out"]
SPECIAL_NAME = "=1+1, \"é\" #%20 <img src=x onerror=document.title='run'><!--<script>"


def write_mistakes(*stems):
    for stem in stems:
        save_image(f"in/{stem}.png", IMAGE)
        save_image(f"maps/{stem}.png", WRONG_MAP)


def create_stroke(action, *points):
    return {"type": "AddStroke", "stroke": {"action": action, "radius": 2, "points": points}}


KEEP_ARM, ERASE_HOLE = create_stroke("keep", (105, 76), (118, 76)), create_stroke("erase", (50, 60))


class Server:
    """`saliency review out --serve`, started in the current directory."""

    def __init__(self):
        command = [sys.executable, "-m", "saliency_cli", "review", "out", "--serve", "--port", "0"]
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
        self.url = self.process.stdout.readline().strip()

    def kill_process(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def open_path(self, path, content=None, **headers):
        request = Request(self.url + path, content, headers)
        return build_opener(ProxyHandler({})).open(request, timeout=60)

    def request_json(self, path, body=None):
        with self.open_path(path, body and json.dumps(body).encode()) as response:
            return json.load(response)


class Client:
    """What the page does, through `request_json(path, body=None)`."""

    def __init__(self, request_json):
        self.request_json = request_json

    def list_results(self, **parameters):
        return self.request_json(f"results?{urlencode(parameters)}")

    def get_result(self, query, *, waits=True):
        """Return the first result that matches `query`, by default once its outputs are done."""
        path = f"results/{self.list_results(query=query)['ids']['current']}"
        result = self.request_json(path)
        while waits and result["isPending"]:
            result = self.request_json(f"{path}?wait")
        return result

    def save_edit(self, query, operation, *, waits=True):
        """Return the result after `operation`, or the response if that is an error."""
        result = self.get_result(query, waits=False)
        if operation["type"] in ("Undo", "Redo"):
            operation = {"revision": result["revision"]} | operation
        body = {"source": result["source"], "operation": operation}
        response = self.request_json(f"results/{result['id']}/edits", body)
        return response if "error" in response else self.get_result(query, waits=waits)
