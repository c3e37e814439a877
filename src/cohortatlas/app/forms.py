"""What a page's form sends, and what the reply says back to its fields."""

import json
from collections.abc import Mapping
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import MultiDict, QueryParams

T = TypeVar("T")


class Form:
    """A page's fields, and the action that was asked for, if any.

    Attributes:
        action: The field `do`. It is carried out once, and is no part of the page's state.
        target: The field `on`: what the action is done to.
        changes: The fields that the reply sets, unless the user has changed them meanwhile.
        mistakes: By field, why its text gets no answer.
        cautions: By field, a doubt that does not stop the answer.
        unconfirmed: By field, how a value was read whose mistake the user may overrule.
        unfinished: The fields whose mistake may be only the start of a good value.
    """

    def __init__(self, sent: bytes | str | Mapping[str, str] = "") -> None:
        self._fields = MultiDict(QueryParams(sent))
        self.is_sent = bool(sent)
        self.action: str = self._fields.pop("do", "")
        self.target: str = self._fields.pop("on", "").strip()
        self.changes: dict[str, list[str]] = {}
        self.mistakes: dict[str, str] = {}
        self.cautions: dict[str, str] = {}
        self.unconfirmed: dict[str, str] = {}
        self.unfinished: list[str] = []

    def text(self, name: str) -> str:
        """Return a field's text."""
        return self._fields.get(name, "").strip()

    def texts(self, name: str) -> list[str]:
        """Return the values of the boxes of this name that are ticked."""
        return self._fields.getlist(name)

    def position(self, name: str) -> int | None:
        """Return a place in a list, from a field that the page itself wrote."""
        text = self.text(name)
        return int(text) if text.isdecimal() and len(text) < 10 else None

    def listed(self, name: str, kind: TypeAdapter[list[T]]) -> list[T]:
        """Return the list that `set_list` put in a hidden field."""
        try:
            return kind.validate_json(self.text(name))
        except ValidationError:
            return []

    def set(self, name: str, *values: str) -> None:
        """Change a field, here and on the page."""
        self._fields.setlist(name, list(values))
        self.changes[name] = list(values)

    def set_list(self, name: str, items: list) -> None:
        """Keep a list in a hidden field."""
        self.set(name, list_text(items))

    def restore(self, earlier: "Form") -> None:
        """Take over the fields of an earlier form, but not what it said had been drawn."""
        for name in earlier._fields.keys() - {"tab", "drawn", "version"}:
            self.set(name, *earlier.texts(name))


def list_text(items: list) -> str:
    """Return a list as a hidden field holds it."""
    return json.dumps(items) if items else ""
