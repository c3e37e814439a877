"""What each tab's form last held, so that a reload or Back loses nothing.

It is kept here, in memory, because browsers write even a tab's own storage to disk.
"""

from cohortatlas.app.forms import Form

MAX_TABS = 500


class Tabs:
    """The latest forms of one page, by the random name that each visit gives itself."""

    def __init__(self) -> None:
        self._forms: dict[str, Form] = {}

    def recall(self, form: Form) -> None:
        """Fill in the form of a page that has just been opened, from the visit that it names."""
        if earlier := self._forms.get(form.target):
            form.restore(earlier)

    def remember(self, form: Form) -> None:
        """Keep a form, and forget the one that has been idle longest if there are too many."""
        if tab := form.text("tab"):
            self._forms.pop(tab, None)
            self._forms[tab] = form
        if len(self._forms) > MAX_TABS:
            del self._forms[next(iter(self._forms))]
