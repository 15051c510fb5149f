"""Drive a browser through Selenium."""


def wait_until(browser, condition):
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, timeout=60, poll_frequency=0.03).until(lambda _: condition())


def find_element(parent, selector):
    return parent.find_element("css selector", selector)


def find_elements(parent, selector):
    return parent.find_elements("css selector", selector)


def get_texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
    return browser.execute_script(script, selector)


def set_window_width(browser, width):
    metrics = {"width": width, "height": 750, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
