"""Time the pages of `saliency review` in headless Chromium, for benchmark.py."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmark_runner import SALIENCY, Package
from headless_browser import start_browser
from timing import CommandError, Measurement, measure_command

_OPENING_COUNT = 5
_PRELUDE = """
const findElement = (selector) => document.querySelector(selector);
const isShown = (selector) => findElement(selector).checkVisibility();
const isOpen = () => findElement("#image").naturalWidth && isShown("#output");
async function waitUntil(condition) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 4));
  return performance.now();
}
"""
_STROKE_SCRIPT = """
await waitUntil(isOpen);
if (arguments[0]) await waitUntil(() => findElement(".has-preview"));
const oldUrl = findElement("#output").src;
for (const key of ["e", " ", "ArrowRight", "ArrowRight", "ArrowDown", " "]) {
  findElement("#canvas").dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
}
const start = performance.now();
const isDone = () => isShown("#output") && findElement("#output").src !== oldUrl;
const previewTime = await waitUntil(() => isShown("#preview") || isDone());
return [previewTime - start, (await waitUntil(isDone)) - start];
"""
_FIRST_PAINT_SCRIPT = """
const findPaint = () => performance.getEntriesByName("first-contentful-paint")[0];
await waitUntil(findPaint);
return [findPaint().startTime];
"""


def measure_stroke(directory: Path, package: Package, *, is_prepared: bool) -> list[Measurement]:
    """Return the times from the end of a stroke until the page shows its preview, and its output.

    If `is_prepared`, the stroke is drawn once the page has dimmed the image's background.
    """
    with _open_browser() as browser, _serve_review(directory, package) as url:
        browser.get(url)
        return _run_script(browser, _STROKE_SCRIPT, is_prepared)


def measure_opening(directory: Path, package: Package) -> list[Measurement]:
    """Return the times to start the server, to open its page, and to open the static page.

    A page is opened several times, and the fastest counts.
    """
    file_url = measure_command(*SALIENCY, "review", directory, env=package).stdout.strip()
    with _open_browser() as browser:

        def open_page(url: str, script: str) -> Measurement:
            browser.get("about:blank")
            browser.get(url)
            return _run_script(browser, script)[0]

        static = min(open_page(file_url, _FIRST_PAINT_SCRIPT) for _ in range(_OPENING_COUNT))
        start = time.perf_counter()
        with _serve_review(directory, package) as url:
            startup = Measurement(time.perf_counter() - start, 0)
            script = "return [await waitUntil(isOpen)];"
            return [startup, min(open_page(url, script) for _ in range(_OPENING_COUNT)), static]


def _open_browser() -> Any:
    try:
        return start_browser()
    except FileNotFoundError as error:
        raise CommandError(str(error)) from error


def _run_script(browser: Any, script: str, *arguments: object) -> list[Measurement]:
    """Run `script`, the body of an async function that returns a list of milliseconds."""
    times = browser.execute_script(f"{_PRELUDE} return (async () => {{ {script} }})()", *arguments)
    return [Measurement(milliseconds / 1e3, 0) for milliseconds in times]


@contextmanager
def _serve_review(directory: Path, package: Package) -> Iterator[str]:
    command = [*SALIENCY, "review", directory, "--serve", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=package) as process:
        try:
            if not (url := process.stdout.readline().strip()):
                raise CommandError("saliency review --serve printed no URL")
            yield url
        finally:
            process.terminate()
