"""Reading what a page's form sends."""

import math

from starlette.datastructures import QueryParams

from cohortatlas.errors import InputError


class Form(QueryParams):
    def text(self, name: str) -> str:
        return self.get(name, "").strip()

    def number(self, name: str, label: str) -> float | None:
        """None if the field is empty."""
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
        """A place in a list, which the page itself wrote."""
        text = self.text(name)
        return int(text) if text.isdecimal() and len(text) < 10 else None
