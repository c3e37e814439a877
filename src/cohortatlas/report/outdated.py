"""Flagging published results while the run that remakes them has not finished."""

import re
from collections.abc import Sequence
from pathlib import Path

_NOTICE = "<!-- notice -->"
_FLAG = '  "outdated": true,\n'


def flag_as_outdated(results: Path, analyses: Sequence[str]) -> None:
    """Flag these analyses on the pages and in their summaries, and take the flags off all others."""
    notice = (
        f'<p class="warning">Out of date: the settings, data or code of {", ".join(analyses)} have '
        "changed, and the run that remakes them has not finished.</p>"
    )
    for page in results.glob("*/index.html"):
        _rewrite(page, f"{_NOTICE}.*", _NOTICE + notice * bool(analyses))
    for summary in results.glob("*/*/summary.json"):
        is_outdated = summary.parent.name.partition(".")[0] in analyses
        _rewrite(summary, f"\\A{{\n({_FLAG})?", "{\n" + _FLAG * is_outdated)


def _rewrite(path: Path, pattern: str, replacement: str) -> None:
    text = path.read_text(encoding="utf-8")
    if (new := re.sub(pattern, replacement, text, count=1)) != text:
        path.write_text(new, encoding="utf-8")
