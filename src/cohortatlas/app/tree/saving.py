"""Writing decisions files without losing the ones that they replace."""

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
            shutil.copy2(path, kept := spare_name(path))
        write_whole(text, path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Copy the text under “The decisions file”."
        ) from error
    return kept


def spare_name(path: Path) -> Path:
    """Return the first unused of the paths that end in .1, .2 and so on."""
    names = (path.with_name(f"{path.name}.{number}") for number in count(1))
    return next(name for name in names if not name.exists() and not name.is_symlink())


def write_whole(text: str, path: Path) -> None:
    """Write a file, or leave it as it was."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".cohortatlas") as folder:
        (partial := Path(folder, path.name)).write_bytes(text.encode())
        partial.replace(path)
