"""What a run does to its folder before the first job and after the last."""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from cohortatlas.dag.paths import PATIENTS, PRIVATE, REPORT, private, public

PAGES = (REPORT / "index.html", PRIVATE / "index.html")
_OF_EVERY_SECTION = (public("summary.json"), public("tables"), private("tables"))
_OF_FITTED_SECTIONS = (public("figures"), private("figures"), PATIENTS)


def release_dead_locks() -> None:
    """Snakemake's locks outlive a killed run. The kernel's do not, so they tell if one is alive."""
    state = Path(".snakemake")
    with suppress(OSError):  # a file system without locks keeps to `snakemake --unlock`
        state.mkdir(exist_ok=True)
        held_until_exit = os.open(state / "alive", os.O_RDWR | os.O_CREAT, 0o666)
        with suppress(BlockingIOError):
            fcntl.flock(held_until_exit, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(state / "locks", ignore_errors=True)
        fcntl.flock(held_until_exit, fcntl.LOCK_SH)


def withdraw_stale(sections: Collection[str], fitted: Collection[str], due: Iterable[str]) -> None:
    """Remove the results that the config no longer asks for, and those about to be remade.

    A run that then fails leaves gaps, not old answers beside new ones. Models and the work behind
    them stay, so an analysis that returns to the config is not trained again.
    """
    outdated = set(map(str, due))
    for name in (folder.parent.name for folder in PRIVATE.glob("*/work")):
        for patterns, wanted in ((_OF_EVERY_SECTION, sections), (_OF_FITTED_SECTIONS, fitted)):
            for path in (pattern.format(analysis=name) for pattern in patterns):
                if name not in wanted or path in outdated:
                    _remove(Path(path))
        with suppress(OSError):
            (REPORT / name).rmdir()
    for page in PAGES:
        _remove(page)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def close_private_files() -> None:
    """So that a file copied or moved out of the private folder is still its owner's only."""
    for path in PRIVATE.rglob("*"):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode & 0o700)
