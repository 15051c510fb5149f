"""Write the static page of a run, which shows its results and needs no server."""

import base64
import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from string import Template
from typing import Any, BinaryIO
from urllib.parse import quote

from saliency_cli.batch.file_groups import FileGroup
from saliency_cli.batch.manifest import Origin
from saliency_cli.batch.runner import Failure, Runner
from saliency_cli.io.digests import DIGEST_LENGTH, compute_digest
from saliency_cli.io.files import write_file
from saliency_cli.io.run_record import RunRecord, get_relative_path
from saliency_cli.log import log_warning
from saliency_cli.review.listing import describe_result
from saliency_cli.review.results import UNFINISHED_NOTE, Result, load_run

PAGE_NAME = "review.html"
_PREVIEW_DIRECTORY_NAME = ".saliency-previews"
_PREVIEW_MAX_DIMENSION = 800
_PAGE_LENGTH = 20
_METADATA_KEYWORDS = (b"XML:com.adobe.xmp", b"Raw profile type", b"exif")


def write_review_page(output_directory: Path, runner: Runner, *, overwrite: bool) -> str:
    """Write the page of the latest run into `output_directory`, and return a one-line summary.

    Args:
        output_directory: The `--out` of an earlier `detect` or `extract`.
        runner: It writes the previews of images that browsers cannot display.
        overwrite: Whether to replace a `review.html` that this tool did not write.
    """
    run = load_run(output_directory)
    results = [result for result in run.results if result.outputs]
    image_paths = [run.record.get_image_path(result.line) for result in results]
    display_paths = _update_previews(image_paths, run.record, runner)
    summary = run.format_summary()
    note = "" if run.record.is_complete else UNFINISHED_NOTE
    failures = [f"{r.label}: {r.line['reason']}" for r in run.results if "reason" in r.line]
    rows = [
        describe_result(result) | _list_urls(result, path, output_directory)
        for result, path in zip(results, display_paths, strict=True)
    ]
    page = _render_page(
        run={"summary": summary, "note": note, "count": len(rows), "rows": rows[:_PAGE_LENGTH]},
        remainder={"rows": rows[_PAGE_LENGTH:], "failures": failures},
    )
    file_group = FileGroup(output_directory, Origin("review", ""), (), overwrite)
    file_group.write_files({PAGE_NAME: page})
    return f"{summary}. {note}".rstrip()


def _render_page(**values: object) -> bytes:
    """Return the HTML with `values` as JSON. Its content security policy allows only `page.js`."""
    template, script = (
        Path(__file__).with_suffix(suffix).read_text(encoding="utf-8")
        for suffix in (".html", ".js")
    )
    page = Template(template).substitute(
        # A file name must not close the element.
        {name: json.dumps(value).replace("<", "\\u003c") for name, value in values.items()},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode()


def _list_urls(result: Result, display_path: Path, page_directory: Path) -> dict[str, Any]:
    path = get_relative_path(display_path, page_directory)
    return {
        "sourceUrl": Path(path).as_uri() if os.path.isabs(path) else _format_relative_url(path),
        "resultUrls": [_format_relative_url(output) for output in result.outputs],
    }


def _format_relative_url(relative_path: str) -> str:
    return quote(os.fsencode(relative_path.replace(os.sep, "/")))


def _update_previews(image_paths: Sequence[Path], record: RunRecord, runner: Runner) -> list[Path]:
    """Write missing JPEG previews and delete stale ones. Return the file to display per image."""
    directory = (record.directory / _PREVIEW_DIRECTORY_NAME).absolute()
    previews = {}
    for path in image_paths:
        with suppress(OSError):  # The page reports the image as missing.
            if path.is_file() and not _can_browsers_display(path):
                fingerprint = f"{path.absolute()} {path.stat().st_mtime_ns} {path.stat().st_size}"
                previews[path] = directory / f"{compute_digest(fingerprint)}.jpg"
    tasks = [
        (path.absolute(), preview) for path, preview in previews.items() if not preview.exists()
    ]
    write_preview = partial(_write_preview, record.header["config"]["input"]["max_megapixels"])
    for (path, _), result in zip(tasks, runner.map(write_preview, tasks, "previews"), strict=True):
        if isinstance(result, Failure):
            log_warning(f"{path}: {result.reason}")
    for path in set(directory.glob("[0-9a-f]" * DIGEST_LENGTH + ".jpg")) - set(previews.values()):
        path.unlink(missing_ok=True)
    return [previews.get(path, path) for path in image_paths]


def _can_browsers_display(path: Path) -> bool:
    """Return whether all browsers support the image's format and agree on its orientation.

    They agree on the EXIF orientation of a JPEG, but not on that of a PNG or a WebP.
    """
    with path.open("rb") as file:
        header = file.read(32)
        if header.startswith(b"\x89PNG"):
            return not _has_png_orientation(file)
    if header[8:12] == b"WEBP":
        return not (header[12:16] == b"VP8X" and header[20] & 0x08)  # The EXIF flag.
    return header.startswith((b"\xff\xd8", b"GIF8", b"BM"))


def _has_png_orientation(file: BinaryIO) -> bool:
    """Return whether any chunk, before or after the pixels, may hold an EXIF or XMP orientation."""
    file.seek(8)
    while len(header := file.read(8)) == 8:
        chunk_end = file.tell() + int.from_bytes(header[:4]) + 4
        is_text = header[4:] in (b"tEXt", b"zTXt", b"iTXt")
        if header[4:] == b"eXIf" or (is_text and file.read(32).startswith(_METADATA_KEYWORDS)):
            return True
        file.seek(chunk_end)
    return False


def _write_preview(max_megapixels: float, paths: tuple[Path, Path]) -> None:
    from saliency_cli.review.display_images import encode_display_image

    image_path, preview_path = paths
    content, _ = encode_display_image(image_path, max_megapixels, _PREVIEW_MAX_DIMENSION)
    write_file(preview_path, content)
