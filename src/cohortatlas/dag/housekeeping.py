"""What a run does to its folder before the first job and after the last."""

import fcntl
import json
import os
import shutil
from collections.abc import Mapping, Set
from contextlib import suppress
from pathlib import Path

from cohortatlas.dag.paths import PATIENTS, PRIVATE, REPORT, SUBSETS, private, public
from cohortatlas.dag.plan import SUBSET_MARK
from cohortatlas.settings.shared import Analysis

PAGES = (REPORT / "index.html", PRIVATE / "index.html")
_OF_ANY_SECTION = (public("summary.json"), public("tables"), private("tables"))
_OF_A_FITTED_SECTION = (*_OF_ANY_SECTION, public("figures"), private("figures"), PATIENTS)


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


def withdraw_stale(analyses: Mapping[str, Analysis], due: Set[str]) -> None:
    """Remove the results that the config no longer asks for, and those due to be remade.

    A run that then fails leaves gaps, not old answers beside new ones. Models and the work behind
    them stay, so an analysis that returns to the config is not trained again.
    """
    for name in (folder.parent.name for folder in PRIVATE.glob("*/work")):
        wanted = _wanted(name, analyses, due)
        for pattern in _OF_A_FITTED_SECTION:
            path = pattern.format(analysis=name)
            if pattern not in wanted or path in due:
                _remove(Path(path))
        with suppress(OSError):
            (REPORT / name).rmdir()
    for stale in (*PAGES, *(path for path in map(Path, due) if path.parent == REPORT)):
        _remove(stale)


def _wanted(name: str, analyses: Mapping[str, Analysis], due: Set[str]) -> tuple[str, ...]:
    whole, _, subset = name.partition(SUBSET_MARK)
    if whole not in analyses:
        return ()
    if not analyses[whole].subsets:
        return () if subset else _OF_A_FITTED_SECTION
    if not subset:
        return _OF_ANY_SECTION
    listing = Path(SUBSETS.format(analysis=whole))
    is_current = listing.is_file() and str(listing) not in due
    return _OF_A_FITTED_SECTION if is_current and subset in json.loads(listing.read_text()) else ()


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
