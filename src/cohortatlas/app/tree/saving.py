"""Saving a decisions file without losing the one that it replaces."""

import shutil
import tempfile
from itertools import count
from pathlib import Path

from cohortatlas.errors import InputError


def save_keeping(text: str, path: Path) -> Path | None:
    """Write the file whole or not at all, and return where an earlier, different one was kept."""
    kept = None
    try:
        if path.exists():
            # Rewriting it would only make the DAG grow the same tree again.
            if path.read_bytes() == text.encode():
                return None
            names = (path.with_name(f"{path.name}.{number}") for number in count(1))
            kept = next(name for name in names if not name.exists() and not name.is_symlink())
            shutil.copy2(path, kept)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".cohortatlas") as folder:
            (partial := Path(folder, path.name)).write_bytes(text.encode())
            partial.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Copy the text under “The decisions file”."
        ) from error
    return kept
