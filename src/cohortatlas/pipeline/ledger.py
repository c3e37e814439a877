"""A results folder's record of the files that were published to it, through which they change.

Nothing is deleted. What is replaced or withdrawn moves to `private/_earlier/<time>`, and a file
that the ledger does not list is touched only if it is in the way of a new one.
"""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

EARLIER = "private/_earlier"
LEDGER = "private/_published.json"
PAGES = "_pages"
"""The owner of the pages. No analysis has this name, since theirs start with a letter or digit."""
_OF_A_SECTION = ("summary.json", "tables/*", "figures/*", "model/*", "patients.parquet")


class Ledger:
    """Lists each owner's files with their checksums. An owner is an analysis, or the pages."""

    def __init__(self, results: Path, inputs: Iterable[Path] = ()) -> None:
        """`inputs` are files that the config reads, which stay as they are wherever they lie."""
        self.results = results
        self._inputs = {path.resolve() for path in inputs}
        self._earlier: Path | None = None
        path = results / LEDGER
        saved = json.loads(path.read_bytes()) if path.is_file() else {}
        self.config: str = saved.get("config", "")
        """The config file from which the results came."""
        self.fingerprint: str = saved.get("fingerprint", "")
        """Of the run that published them, if it finished everything."""
        self.files: dict[str, dict[str, str]] = saved["files"] if saved else self._unlisted()

    def save(self) -> None:
        """Write the ledger, whole or not at all."""
        contents = {"config": self.config, "fingerprint": self.fingerprint, "files": self.files}
        (partial := self.results / f"{LEDGER}.partial").write_text(json.dumps(contents))
        partial.replace(self.results / LEDGER)

    def is_intact(self, owner: str) -> bool:
        """Return whether all of the owner's files are still there."""
        return all((self.results / name).is_file() for name in self.files[owner])

    def holds(self, owner: str, staged: Path) -> bool:
        """Return whether the owner's published files are those in this folder."""
        return self.files.get(owner) == _checksums(staged) and self.is_intact(owner)

    def replace(self, owner: str, staged: Path) -> None:
        """Publish the folder's files in place of the owner's, unless they are the same."""
        if self.holds(owner, staged):
            return
        new = _checksums(staged)
        # Copied first, so that a full disk stops this before anything has moved.
        with tempfile.TemporaryDirectory(dir=self.results / "private", prefix=".new") as folder:
            shutil.copytree(staged, folder, dirs_exist_ok=True)
            self.files[owner] = dict.fromkeys([*self.files.get(owner, ()), *new], "")
            self.save()
            self.withdraw(owner)
            for name in new:
                if not (self.results / name).exists():
                    _move(Path(folder, name), self.results / name)
        self.files[owner] = new
        self.save()

    def withdraw(self, owner: str, spare: Callable[[Path], bool] = lambda _: False) -> None:
        """Move the owner's files, but those to spare, among the earlier results."""
        for name in list(self.files[owner]):
            path = self.results / name
            if path.exists() and (spare(Path(name)) or path.resolve() in self._inputs):
                continue
            if path.exists():
                _move(path, self._earlier_folder() / name)
            del self.files[owner][name]
            for folder in Path(name).parents[:-2]:
                with suppress(OSError):  # it holds other files
                    (self.results / folder).rmdir()
        if not self.files[owner]:
            del self.files[owner]

    @property
    def kept_in(self) -> Path | None:
        """Where earlier results went, if any have."""
        return self._earlier

    def _earlier_folder(self) -> Path:
        if self._earlier is None:
            now = time.strftime("%Y-%m-%d_%H%M%S")
            names = (self.results / EARLIER / f"{now}{f'_{n}' * (n > 1)}" for n in count(1))
            self._earlier = next(name for name in names if not name.exists())
            self._earlier.mkdir(parents=True)
        return self._earlier

    def _unlisted(self) -> dict[str, dict[str, str]]:
        """List the results in a folder without a ledger, so that none lingers among new ones."""
        patterns = {PAGES: ["*/index.html", "*/_data/**/*"]}
        for section in (path.parent.name for path in self.results.glob("report/*/summary.json")):
            owned = patterns.setdefault(section.partition(".")[0], [])
            owned += [f"*/{section}/{pattern}" for pattern in _OF_A_SECTION]
        files = {}
        for owner, owned in patterns.items():
            paths = filter(_is_a_result, (p for own in owned for p in self.results.glob(own)))
            files[owner] = {path.relative_to(self.results).as_posix(): "" for path in paths}
        return {owner: listed for owner, listed in files.items() if listed}


def _is_a_result(path: Path) -> bool:
    """Return whether a file is no newer than the job that filled its folder, as the user's are."""
    stamp = path.with_name(".snakemake_timestamp")
    return path.is_file() and not (stamp.exists() and path.stat().st_mtime > stamp.stat().st_mtime)


def _checksums(folder: Path) -> dict[str, str]:
    checksums = {}
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        checksums[path.relative_to(folder).as_posix()] = digest
    return checksums


def _move(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, destination)
