"""Fingerprints of a job's code and files, so that a change reruns exactly what it affects.

Snakemake watches a rule's script, but not the library behind it.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from cohortatlas.dag import DAG_ROOT

PACKAGE = Path(__file__).parents[1]
MAX_HASHED_BYTES = 20_000_000
_IMPORT = re.compile(r"^ *(?:from ([\w.]+) )?import (?:\(([^)]*)\)|([^#\n]*))", re.MULTILINE)
# The libraries whose release can change a result, by the names under which they are imported.
_LIBRARIES = {
    **{name: name for name in ("matplotlib", "numba", "numpy", "openTSNE", "pandas", "scipy")},
    "statsmodels": "statsmodels",
    **{"seaborn": "seaborn", "sklearn": "scikit-learn", "torch": "torch", "umap": "umap-learn"},
}


@cache
def source_of(script: str | None, *modules: str) -> str:
    """Return a digest of the script, of the modules, and of all that they import."""
    waiting = list(filter(None, map(_file_of, modules)))
    waiting += [DAG_ROOT / "scripts" / script] if script else []
    found: set[Path] = set()
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += filter(None, map(_file_of, _imports(file)))
    return digest_of(sorted(map(_digest, found)))


def digest_of(value: object) -> str:
    """Return a short digest of plain values."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def contents_of(files: Iterable[Path]) -> list[str]:
    """Return the files' checksums, since Snakemake would not notice one replaced by an older one."""
    return [_contents(file) for file in files if file.is_file()]


@cache
def _contents(file: Path) -> str:
    status = file.stat()
    if status.st_size > MAX_HASHED_BYTES:
        return f"{status.st_size} bytes at {status.st_mtime_ns}"
    return hashlib.sha256(file.read_bytes()).hexdigest()


@cache
def _digest(file: Path) -> str:
    libraries = sorted({module.partition(".")[0] for module in _imports(file)} & set(_LIBRARIES))
    parts = [file.read_bytes(), _data_in(file.parent), *map(_release, libraries)]
    return hashlib.sha256(b"".join(parts)).hexdigest()


@cache
def _data_in(folder: Path) -> bytes:
    """Templates and tables that the folder's modules may read."""
    files = sorted([*folder.glob("templates/*"), *folder.glob("*.parquet")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


@cache
def _release(library: str) -> bytes:
    return version(_LIBRARIES[library]).encode()


@cache
def _imports(file: Path) -> list[str]:
    """Return each name that the file imports. Parsing the files would delay every run."""
    modules: list[str] = []
    for package, listed, bare in _IMPORT.findall(file.read_text(encoding="utf-8")):
        names = re.findall(r"[\w.]+", listed or bare)
        modules += [package, *(f"{package}.{name}" for name in names)] if package else names
    return modules


@cache
def _file_of(module: str) -> Path | None:
    top, *inner = module.split(".")
    if top != PACKAGE.name:
        return None
    path = PACKAGE.joinpath(*inner)
    return next((f for f in (path / "__init__.py", path.with_suffix(".py")) if f.is_file()), None)
