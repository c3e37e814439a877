"""A browser tab that waits for the app, and notes what goes wrong."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

AWKWARD = ["<script>", "=1+1", "$x$", "../a"]
DESKTOP, PHONE = 1280, 360
on_desktop = pytest.mark.parametrize("width", [DESKTOP], ids=["desktop"])
on_phone = pytest.mark.parametrize("width", [PHONE], ids=["phone"])
THRIFTY = [
    *("--disable-gpu", "--disable-software-rasterizer"),
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,RenderDocument,"
    "SpareRendererForSitePerProcess",
]
"""Without these, half of Chromium's time goes on emulating a GPU and on parts that no test sees."""
SETTLED = """async () => {
  const idle = () => !document.querySelector("[aria-busy=true]");
  while (!idle()) await new Promise((go) =>
    new MutationObserver(go).observe(document.forms[0], {attributeFilter: ["aria-busy"]}));
  return [
    [...document.scripts].filter((script) => !script.src.includes("/_static/")).length,
    document.documentElement.scrollWidth <= innerWidth,
  ];
}"""
UNCOVERED = """(element) => {
  const {left, right, top, bottom} = element.getBoundingClientRect();
  return [[left + 6, top + 3], [right - 6, bottom - 3]].every(
    (corner) => element.contains(document.elementFromPoint(...corner)));
}"""


@contextmanager
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=THRIFTY)
        yield browser
        browser.close()


@contextmanager
def new_visit(browser, width, url=None, **options):
    with browser.new_context(viewport={"width": width, "height": 800}, **options) as context:
        yield (visit := Visit(context.new_page(), url))
    visit.check()


class Visit:
    def __init__(self, page, url=None):
        self.page, self.url, self.requests, self.faults = page, url, [], []
        page.set_default_timeout(60_000)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", self.faults.append)
        page.on("dialog", self.faults.append)
        page.on("console", lambda line: line.type == "error" and self.faults.append(line.text))

    def check(self):
        """No script may have failed, no dialog opened, and no host but the app been asked."""
        allowed = ("file:", "data:", *([self.url.partition("?")[0]] if self.url else []))
        assert not self.faults
        assert all(url.startswith(allowed) for url in self.requests)

    @contextmanager
    def again(self, width, url):
        """Use the tab as if it were new, which a new one would cost half a second to be."""
        self.url, self.requests[:], self.faults[:] = url, [], []
        self.page.set_viewport_size({"width": width, "height": 800})
        try:
            yield self
        finally:
            self.page.evaluate("location.protocol === 'http:' && sessionStorage.clear()")
        self.check()

    def open(self, where):
        is_file = isinstance(where, Path)
        self.page.goto(where.as_uri() if is_file else self.url.replace("/?", f"/{where}?"))
        self.settle()

    def follow(self, link):
        with self.page.expect_event("load"):
            self.page.click(link)
        self.settle()

    def reload(self):
        self.page.reload()
        self.settle()

    def click(self, selector, **options):
        self.page.locator(selector).first.click(**options)
        self.settle()

    def choose(self, selector, value):
        self.page.select_option(selector, value)
        self.settle()

    def fill(self, selector, text):
        self.page.fill(selector, str(text))
        self.settle()

    def enter(self, selector, text):
        self.page.fill(selector, str(text))
        self.press("Enter")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def type(self, text):
        for number, part in enumerate(text.split("\t")):
            if number:
                self.page.keyboard.press("Tab")
            self.page.keyboard.type(part)
        self.settle()

    def tab_to(self, selector, key="Tab"):
        """Press Tab until the focus is there."""
        for _ in range(60):
            if self.page.evaluate("(wanted) => document.activeElement.matches(wanted)", selector):
                return
            self.page.keyboard.press(key)
        raise AssertionError(f"The keyboard does not reach {selector}")

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.page.locator(selector).all_text_contents()]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def value(self, selector):
        return self.page.input_value(selector)

    def count(self, selector):
        return self.page.locator(selector).count()

    def is_in_sight(self, selector):
        """Whether all of it is on the screen, with nothing over it."""
        return self.page.locator(selector).first.evaluate(UNCOVERED)

    def settle(self):
        """After every step, the page has no script but its own, and no scrolling sideways."""
        assert self.page.evaluate(SETTLED) == [int(self.page.url.startswith("file:")), True]
