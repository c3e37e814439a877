"""Fingerprints of the code that a job runs, so that a change reruns exactly what it affects.

Snakemake watches a rule's script, but not the library behind it.
"""

import ast
import hashlib
from functools import cache
from pathlib import Path

from cohortatlas.dag.paths import DAG_ROOT

PACKAGE = Path(__file__).parents[1]


@cache
def source_of(script: str, *modules: str) -> str:
    """A digest of the script, of modules that it imports by name, and of all that they import."""
    waiting = [DAG_ROOT / "scripts" / script, *filter(None, map(_file_of, modules))]
    found: set[Path] = set()
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _imported_files(file)
    return hashlib.sha256("".join(sorted(map(_digest, found))).encode()).hexdigest()[:16]


@cache
def _digest(file: Path) -> str:
    templates = sorted(file.with_name("templates").glob("*"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in (file, *templates))).hexdigest()


@cache
def _imported_files(file: Path) -> list[Path]:
    modules = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return list(filter(None, map(_file_of, modules)))


def _file_of(module: str) -> Path | None:
    top, *inner = module.split(".")
    if top != PACKAGE.name:
        return None
    path = PACKAGE.joinpath(*inner)
    return next((f for f in (path / "__init__.py", path.with_suffix(".py")) if f.is_file()), None)
