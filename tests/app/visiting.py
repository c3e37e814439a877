"""A browser tab that waits for the app, and notes what goes wrong."""

from pathlib import Path

AWKWARD = ["<script>", "=1+1", "$x$", "../a"]


class Visit:
    def __init__(self, page):
        self.page, self.url, self.requests, self.faults = page, None, [], []
        self.allowed = ("file:", "data:")
        page.set_default_timeout(120_000)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", self.faults.append)
        page.on("dialog", self.faults.append)
        page.on("console", lambda line: line.type == "error" and self.faults.append(line.text))

    def open(self, where):
        is_file = isinstance(where, Path)
        self.page.goto(where.as_uri() if is_file else self.url.replace("/?", f"/{where}?"))
        self._settle()

    def click(self, selector, **options):
        self.page.locator(selector).first.click(**options)
        self._settle()

    def choose(self, selector, value):
        self.page.select_option(selector, value)
        self._settle()

    def enter(self, selector, text):
        self.page.fill(selector, str(text))
        self.page.press(selector, "Enter")
        self._settle()

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.page.locator(selector).all_text_contents()]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def count(self, selector):
        return self.page.locator(selector).count()

    def _settle(self):
        """After every step, the page has its one script and needs no scrolling sideways."""
        self.page.wait_for_selector("[aria-busy=true]", state="detached")
        state = "[document.scripts.length, document.documentElement.scrollWidth <= innerWidth]"
        assert self.page.evaluate(state) == [1, True]
