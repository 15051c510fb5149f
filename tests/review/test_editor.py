"""The live page in a real browser, against a server in its own process."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from saliency_cli.batch.locking import lock_directory
from tests.helpers.browser import (
    find_element,
    find_elements,
    get_texts,
    set_window_width,
    wait_until,
)
from tests.helpers.review import (
    ARM,
    HOLE,
    IMAGE,
    RUN,
    SPECIAL_NAME,
    STRAY,
    Client,
    write_mistakes,
)
from tests.helpers.scenes import read_images, read_pixels, save_image

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys


def open_page(browser, url):
    browser.get(url)
    wait_until(browser, lambda: find_element(browser, "#image").get_property("naturalWidth"))


def wait_for_state(browser, expected="Saved"):
    script = "return !document.querySelector('[aria-busy=true]') && state.textContent"
    wait_until(browser, lambda: browser.execute_script(script) == expected)


def press_keys(browser, *keys):
    webdriver.ActionChains(browser, duration=0).send_keys(*keys).perform()


def drag_pointer(browser, *points):
    """Drag through `points`, in pixels of the image."""
    bounds = browser.execute_script("return image.getBoundingClientRect()")
    actions = webdriver.ActionChains(browser, duration=0)
    pointer = actions.w3c_actions.pointer_action
    for index, point in enumerate(points):
        x, y = np.multiply(point, bounds["width"] / 160)
        pointer.move_to_location(round(bounds["left"] + x), round(bounds["top"] + y))
        if index == 0:
            pointer.pointer_down()
    pointer.pointer_up()
    actions.perform()


def read_alpha(stem="a"):
    return read_pixels(f"out/{stem}.png")[..., 3]


def test_strokes_reach_disk_and_survive_reload_second_tab_kill_and_rerun(
    saliency, browser, start_server
):
    write_mistakes(SPECIAL_NAME)
    exif = Image.Exif()
    exif[0x0112] = 6
    save_image(f"in/{SPECIAL_NAME}.png", Image.fromarray(IMAGE).rotate(90, expand=True), exif=exif)
    saliency(*RUN)
    server = start_server()
    open_page(browser, server.url)
    assert get_texts(browser, "#name") == [f"in/{SPECIAL_NAME}.png"]
    drag_pointer(browser, (105, 76), (112, 75), (118, 76))
    wait_for_state(browser)
    assert read_alpha(SPECIAL_NAME)[ARM].mean() > 220 and browser.title == "saliency review"

    def is_arm_shown():
        stage = find_element(browser, "#output-stage")
        if not stage.is_displayed():
            return False
        pixels = Image.open(io.BytesIO(stage.screenshot_as_png)).convert("RGB").resize((160, 120))
        return np.allclose(np.asarray(pixels)[76, 135], IMAGE[76, 135], atol=8)

    wait_until(browser, is_arm_shown)

    browser.refresh()
    wait_for_state(browser)
    first_tab = browser.current_window_handle
    browser.switch_to.new_window("tab")
    set_window_width(browser, 1300)
    open_page(browser, server.url)
    press_keys(browser, "e")
    drag_pointer(browser, (47, 60), (53, 60))
    wait_for_state(browser)
    browser.close()
    browser.switch_to.window(first_tab)

    with lock_directory(Path("out")):  # The server dies before it can redo the output.
        press_keys(browser, "e")
        drag_pointer(browser, (135, 22))
        wait_for_state(browser, "Saved; updating the file…")
        wait_until(browser, find_element(browser, "#preview").is_displayed)
        server.kill_process()
    drag_pointer(browser, (5, 5))
    wait_until(browser, lambda: get_texts(browser, "#save-error")[0].startswith("Not saved"))
    wait_for_state(browser, "")
    assert read_alpha(SPECIAL_NAME)[STRAY].mean() > 220

    open_page(browser, start_server().url)
    wait_for_state(browser)
    assert get_texts(browser, "#marks button") == ["keep 1 ×", "erase 2 ×", "erase 3 ×"]
    alpha, outputs = read_alpha(SPECIAL_NAME), read_images("out")
    assert alpha[ARM].mean() > 220 and alpha[HOLE].mean() < 30 and not alpha[STRAY].any()
    Path(f"out/{SPECIAL_NAME}.png").unlink()
    assert "1 done" in saliency(*RUN).stderr
    assert read_images("out") == outputs


def test_stroke_overrides_min_confidence_until_undone(saliency, browser, start_server):
    write_mistakes("a")
    saliency(*RUN, "--min-confidence=1", status=1)
    open_page(browser, start_server().url)
    assert "paint any keep or erase stroke" in get_texts(browser, "#failure")[0]
    drag_pointer(browser, (105, 76), (118, 76))
    wait_for_state(browser)
    assert read_alpha()[ARM].mean() > 220
    press_keys(browser, "/", Keys.ESCAPE, "z")
    wait_until(browser, lambda: "--min-confidence" in get_texts(browser, "#failure")[0])
    assert not Path("out/a.png").exists()


def test_review_by_keyboard_alone(saliency, browser, start_server):
    write_mistakes("a", "b", "c")
    saliency(*RUN)
    server = start_server()
    client = Client(server.request_json)
    open_page(browser, server.url)
    # The cursor starts at the center. One step is about five pixels of this image.
    press_keys(browser, "e", Keys.LEFT * 6, " ", Keys.UP, " ")
    wait_for_state(browser)
    assert read_alpha()[HOLE].mean() < 30

    for _ in range(3):
        press_keys(browser, "b ", Keys.RIGHT * 2, Keys.DOWN * 2, " ")
    wait_for_state(browser)
    boxes = client.get_result("a.png")["boxes"]
    assert len(boxes) == 3
    press_keys(browser, "m")
    webdriver.ActionChains(browser).key_down(Keys.SHIFT).send_keys(Keys.TAB * 2).key_up(
        Keys.SHIFT
    ).send_keys(Keys.DELETE).perform()
    wait_for_state(browser)
    assert client.get_result("a.png")["boxes"] == [boxes[0], boxes[2]]
    press_keys(browser, "zzzzy")
    wait_for_state(browser)
    assert client.get_result("a.png")["boxes"] == boxes[:1]

    image = find_element(browser, "#image")
    fitted = image.rect
    press_keys(browser, "++h")
    zoomed = image.rect
    press_keys(browser, Keys.RIGHT)
    assert zoomed["width"] == pytest.approx(2.25 * fitted["width"], abs=3)
    assert image.rect["x"] == pytest.approx(zoomed["x"] - 60, abs=1)
    stage = find_element(browser, "#output-stage")
    for expected in ("255, 255, 255", "0, 0, 0"):
        press_keys(browser, "g")
        assert stage.value_of_css_property("background-color") == f"rgba({expected}, 1)"

    press_keys(browser, "arp")
    wait_for_state(browser)
    assert get_texts(browser, "#name, #position") == ["2 of 3", "in/b.png"]
    browser.refresh()
    wait_for_state(browser)
    assert find_element(browser, "#reject").get_attribute("aria-pressed") == "true"
    expected = ["all (3)", "unreviewed (1)", "approved (1)", "rejected (1)", "edited (1)"]
    assert get_texts(browser, "#filter option")[:5] == expected
    press_keys(browser, "f", Keys.DOWN)
    wait_until(browser, lambda: get_texts(browser, "#rows .name") == ["in/c.png"])
    press_keys(browser, "/", "x")
    wait_until(browser, find_element(browser, "#empty").is_displayed)


def test_narrow_window_shows_every_control_and_takes_touch(saliency, browser, start_server):
    write_mistakes("a")
    saliency(*RUN)
    open_page(browser, start_server().url)
    for width in (700, 540, 375):
        set_window_width(browser, width)
        assert find_element(browser, "header").size["height"] < 100
        controls = [e for e in find_elements(browser, "header *, #toolbar *") if e.is_displayed()]
        assert max(e.rect["x"] + e.rect["width"] for e in controls) <= width

    def touch_screen(*frames):
        """Each frame has the position of every finger, in pixels of the image at the start."""
        bounds = browser.execute_script("return image.getBoundingClientRect()")
        origin, scale = (bounds["left"], bounds["top"]), bounds["width"] / 160
        for index, frame in enumerate([*frames, []]):
            positions = [np.add(origin, np.multiply(point, scale)).tolist() for point in frame]
            points = [{"id": n, "x": x, "y": y} for n, (x, y) in enumerate(positions)]
            kind = "touchStart" if index == 0 else "touchMove" if frame else "touchEnd"
            browser.execute_cdp_cmd(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": points}
            )
        return bounds["width"]

    touch_screen([(105, 76)], [(118, 76)])
    wait_for_state(browser)
    assert read_alpha()[ARM].mean() > 220
    width = touch_screen([(60, 60), (100, 60)], [(40, 60), (120, 60)])
    assert find_element(browser, "#image").size["width"] == pytest.approx(2 * width, rel=0.05)
    assert len(find_elements(browser, "#marks button")) == 1
