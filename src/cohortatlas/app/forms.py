"""Reading what a page's form sends."""

import math

from starlette.datastructures import QueryParams

from cohortatlas.errors import InputError


class Form(QueryParams):
    def text(self, name: str) -> str:
        """Return a field's text."""
        return self.get(name, "").strip()

    def number(self, name: str, label: str) -> float | None:
        """Return a field's number, or None if it is empty."""
        if not (text := self.text(name)):
            return None
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"Write {label} as a number such as 37.5, and not as '{text}'.")
        return number

    def position(self, name: str) -> int | None:
        """Return a place in a list, from a field that the page itself wrote."""
        text = self.text(name)
        return int(text) if text.isdecimal() and len(text) < 10 else None
