import json
import os
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from tests.helpers.browser import (
    find_element,
    find_elements,
    get_texts,
    set_window_width,
    wait_until,
)
from tests.helpers.review import IMAGE, RUN, SPECIAL_NAME, write_mistakes
from tests.helpers.scenes import create_scene, save_image


def test_page_shows_upright_images_and_names_as_text(saliency, browser):
    image, exif = Image.fromarray(IMAGE).rotate(90, expand=True), Image.Exif()
    exif[0x0112] = 6
    save_image(f"in/{SPECIAL_NAME}.jpg", image, exif=exif)
    save_image("in/scan.tif", image, exif=exif)
    path = save_image("in/cafe\u0301.png", image)
    chunk, content = b"eXIf" + exif.tobytes()[6:], path.read_bytes()
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    path.write_bytes(content[:-12] + chunk + content[-12:])  # After the pixels.
    Path("in/broken.jpg").write_bytes(b"not an image")
    saliency("detect", "in", "--out", "out", "--method", "sr", status=1)

    browser.get(saliency("review", "out").stdout.strip())
    assert f"in/{SPECIAL_NAME}.jpg" in get_texts(browser, ".name")
    images = find_elements(browser, "img")
    assert browser.title == "saliency review" and len(images) == 6
    wait_until(browser, lambda: all(image.get_property("naturalWidth") for image in images))
    assert {image.get_property("naturalWidth") for image in images} == {160}
    assert "broken.jpg" in get_texts(browser, "#failures li")[0]
    assert get_texts(browser, "#command") == ["saliency review . --serve"]
    find_element(browser, "#search").send_keys("café")
    assert len(get_texts(browser, ".name")) == 1
    for width in (375, 540, 700):
        set_window_width(browser, width)
        assert find_element(browser, "header").size["height"] < 60


def test_results_are_paginated_by_ascending_confidence(saliency, browser, open_review):
    write_mistakes("a")
    saliency(*RUN)
    record_path = Path("out/saliency-run.jsonl")
    header, line, footer = map(json.loads, record_path.read_text().splitlines())
    copies = [
        line | {"image": f"{rank}.png", "confidence": rank / 10_000}
        for rank in np.random.default_rng(0).permutation(10_000).tolist()
    ]
    record_path.write_text("\n".join(map(json.dumps, [header, *copies, footer])))

    browser.get(saliency("review", "out").stdout.strip())
    assert get_texts(browser, ".name") == [f"{rank}.png" for rank in range(20)]
    find_element(browser, "#next").click()
    assert get_texts(browser, "#page-range, .name")[:2] == ["21–40 of 10000", "20.png"]

    client = open_review()
    listing = client.list_results(id=client.list_results()["ids"]["nextWindow"])
    assert [row["label"] for row in listing["rows"]] == [f"{rank}.png" for rank in range(40, 80)]


def test_printed_command_works_in_directory_of_page(saliency, open_review, monkeypatch):
    write_mistakes("a")
    saliency("extract", "--files-from", "-", "--out", "out", "--method", "sr", stdin="in/a.png")
    monkeypatch.chdir("out")
    result = open_review(".").save_edit("a", {"type": "AddBox", "box": [10, 15, 100, 105]})
    assert not result["failure"] and [o["name"] for o in result["outputs"]] == ["in/a.png"]


def test_directory_without_run_record_is_rejected(saliency):
    save_image("in/a.png", create_scene()[0])
    assert "run detect or extract" in saliency("review", "in", status=2).stderr


def test_third_party_page_is_replaced_only_with_overwrite(saliency):
    save_image("in/a.png", create_scene()[0])
    saliency("detect", "in", "--out", "out", "--method", "net")
    page_path = Path("out/review.html")
    page_path.write_text("user content")
    message = saliency("review", "out", status=2).stderr
    assert "review.html" in message and "--overwrite" in message
    assert page_path.read_text() == "user content"
    assert "1 results" in saliency("review", "out", "--overwrite").stderr
    assert os.getcwd() not in page_path.read_text()
