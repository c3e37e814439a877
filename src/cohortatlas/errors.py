"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """A mistake in the config or the data. Shown as plain words, without a traceback.

    A message may quote a patient's cell, so the shared report gives only `public`: either other
    words for it, or the message itself if `public=True` says that it holds no value, label or
    count from the data.
    """

    def __init__(self, message: str, *, public: str | bool = False) -> None:
        super().__init__(message)
        self.public = message if public is True else public or ""


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return a sentence that suggests the nearest known name, or nothing if none is near."""
    spellings = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), spellings, n=1, cutoff=cutoff)
    return f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""
