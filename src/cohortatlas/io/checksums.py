"""Checksums of a cohort's files, by which a reader can tell which extract was analysed."""

import hashlib
from pathlib import Path

from cohortatlas.cohort.spec import CohortSpec, files_at


def checksums_of(spec: CohortSpec, cohort: str) -> dict[str, str]:
    """Return each file's SHA-256, under the cohort's name and enough of its path to tell it apart."""
    checksums, names = {}, [path.name for path in spec.files()]
    for path in spec.files():
        name = path.name if names.count(path.name) == 1 else Path(*path.parts[-2:])
        with path.open("rb") as file:
            checksums[f"{cohort}: {name}"] = hashlib.file_digest(file, "sha256").hexdigest()
    return checksums


def fingerprint_of(path: Path) -> str:
    """Return a quick checksum of a table's files, from their sizes and first 64 kB."""
    digest = hashlib.sha256()
    for part in filter(Path.is_file, files_at(path)):
        with part.open("rb") as file:
            digest.update(b"%d" % part.stat().st_size + file.read(2**16))
    return digest.hexdigest()[:16]
