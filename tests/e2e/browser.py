"""A headless Chromium, for the tests of our pages. A test file gets it with pytest_plugins = ["browser"]."""

import shutil

import pytest

from job import wait_until

# Nothing but loopback resolves, so a page that needs the internet fails.
ARGUMENTS = ["--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars"]
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


class Browser:
    def __init__(self):
        webdriver = pytest.importorskip("selenium.webdriver")
        program = shutil.which("chromedriver") or pytest.skip("chromedriver is not installed")
        options = webdriver.ChromeOptions()
        for argument in [*ARGUMENTS, *OFFLINE, "--window-size=1440,1000"]:
            options.add_argument(argument)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(service=webdriver.chrome.service.Service(program), options=options)

    def open(self, url):
        self.driver.get(url)
        self.settle()

    def settle(self):
        """A page that is loading sets aria-busy on its body."""
        wait_until("the page to load", lambda: self.evaluate("document.body.ariaBusy") != "true")

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        """What a reader sees of it, which is nothing if it is hidden."""
        return self.evaluate(f"(e => e.checkVisibility() ? e.innerText : '')(document.querySelector({selector!r}))")

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def script_errors(self):
        """Since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]

    def screenshot(self, path, height=None):
        """Of the whole page, unless it is given a height."""
        height = height or self.evaluate("document.documentElement.scrollHeight")
        metrics = {"width": 1440, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.save_screenshot(str(path))
        self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.fixture(scope="session")
def chromium():
    running = Browser()
    yield running
    running.driver.quit()


@pytest.fixture
def browser(chromium):
    """Fails the test if a script of the page did."""
    yield chromium
    chromium.driver.get("about:blank")
    assert chromium.script_errors() == []
