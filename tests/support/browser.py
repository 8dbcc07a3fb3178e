"""A real Chromium, which can reach nothing but loopback."""

from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.support.processes import eventually
from tests.support.tools import need

_OFFLINE = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--disable-background-networking",
    "--no-proxy-server",
)


class Browser:
    def __init__(self, folder):
        options = webdriver.ChromeOptions()
        options.binary_location = need("chromium")
        options.accept_insecure_certs = True  # The tests make their own.
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in ("--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={folder}", *_OFFLINE):
            options.add_argument(flag)
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(need("chromedriver")))
        self.resize()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def resize(self, width=1280, height=800, dark=False, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": width < 600}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})

    def open(self, url):
        self.driver.get(url)
        self.settle()

    def settle(self):
        """Waits for the page, and for the buttons that it holds back for a moment."""
        ready = "return document.readyState === 'complete' && !document.querySelector('button:disabled')"
        eventually(lambda: self.run(ready), what="the page's buttons")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector="main"):
        return self.find(selector).text

    def texts(self, selector):
        return [each.text for each in self.driver.find_elements(By.CSS_SELECTOR, selector)]

    def press(self, key):
        """A key that leads to another page."""
        with self.leaving():
            webdriver.ActionChains(self.driver).send_keys(key).perform()

    def click(self, words):
        """The first link or button with these words, which leads to another page."""
        target = self.driver.find_element(By.XPATH, f'//*[self::a or self::button][contains(., "{words}")]')
        with self.leaving():
            target.click()

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def complaints(self):
        """Scripts' errors, refusals by the page's policy and failed loads, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    @contextmanager
    def leaving(self):
        self.run("window.left = true")
        yield
        eventually(lambda: self.run("return !window.left"), what="a new page")
        self.settle()
