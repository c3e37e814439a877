"""The tree that all tabs share: its history, its version, and its copy on disk."""

import secrets
from contextlib import suppress
from pathlib import Path

from cohortatlas.app.tree.saving import save_keeping, spare_name, write_whole
from cohortatlas.errors import InputError
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.steering import Steering
from cohortatlas.methods.guided_tree.training import Training
from cohortatlas.methods.guided_tree.tree import Tree, leaves


class Draft:
    """A tree in the making, which starts from the pipeline's or from where the last server stopped.

    Args:
        model: Has the pipeline's tree.
        training: The patients on whom it was grown.
        file: Where unsaved work is kept.
        saved_file: Where Save writes.

    Attributes:
        version: Changes with every step, and with every start of the server.
        remark: What the user should know of the unsaved work, until the next step.
    """

    def __init__(self, model: Model, training: Training, file: Path, saved_file: Path) -> None:
        self._model, self._training = model, training
        self._file, self.saved_file = file, saved_file
        self._trees, self._at = [model.tree], 0
        self._safe = [model.tree]
        """The trees that a restart cannot lose: the pipeline's, and the one saved last."""
        self.version, self.remark = secrets.token_hex(8), ""
        if file.exists():
            self._resume()

    @property
    def tree(self) -> Tree:
        """The tree as it stands."""
        return self._trees[self._at]

    @property
    def is_saved(self) -> bool:
        """Whether the tree is the pipeline's, or has been saved."""
        return self.tree in self._safe

    def can_move(self, steps: int) -> bool:
        """Return whether there is a step to undo, for -1, or to redo, for 1."""
        return 0 <= self._at + steps < len(self._trees)

    def move(self, steps: int) -> None:
        """Undo or redo, if that is possible."""
        if self.can_move(steps):
            self._at += steps
            self._changed()

    def steering(self) -> Steering:
        """Return a means to try steps on the tree. Only `adopt` makes them count."""
        return Steering(self._training, self._model.guide, self.tree)

    def adopt(self, tree: Tree) -> None:
        """Take a step to this tree, unless it is the same."""
        if tree != self.tree:
            self._trees[self._at + 1 :] = [tree]
            self.move(1)

    def load(self, path: Path) -> None:
        """Take a step to the tree of a decisions file."""
        steering = self.steering()
        try:
            steering.replay(path)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        if path == self.saved_file:
            self._safe[1:] = [steering.tree]
        self.adopt(steering.tree)

    def save(self) -> Path | None:
        """Write the decisions file, and return where an earlier one was kept."""
        kept = save_keeping(self.decisions(), self.saved_file)
        self._safe[1:] = [self.tree]
        self._keep()
        return kept

    def saved_files(self) -> list[Path]:
        """Return the decisions file and the earlier ones that it replaced, the newest first."""
        name = self.saved_file.name
        files = [p for p in self.saved_file.parent.glob(f"{name}*") if p.is_file()]
        return sorted(files, key=lambda path: (path.name != name, -path.stat().st_mtime))

    def is_other_saved(self) -> bool:
        """Return whether a saved tree waits on disk, while the page still shows the pipeline's."""
        if len(self._trees) > 1 or not self.saved_file.is_file():
            return False
        with suppress(OSError):
            return self.saved_file.read_bytes() != self.decisions().encode()
        return False

    def decisions(self) -> str:
        """Write the decisions file. Open leaves are told to stop, or the guide would grow them."""
        steering = self.steering()
        for leaf in leaves(self.tree):
            if leaf.decided_by is None:
                steering.stop(leaf.address)
        return steering.decisions()

    def _resume(self) -> None:
        try:
            self.load(self._file)
        except InputError as error:
            self.remark = f"Your unsaved work does not fit this run: {error}"
            with suppress(OSError):
                self.remark += f" It is kept as {self._file.rename(spare_name(self._file))}."
        else:
            if self.can_move(-1):
                self.remark = "This is your unsaved work. Undo returns to the pipeline's tree."

    def _changed(self) -> None:
        self.version = secrets.token_hex(8)
        self._keep()

    def _keep(self) -> None:
        self.remark = ""
        try:
            if self.is_saved:
                self._file.unlink(missing_ok=True)
            else:
                self._file.parent.mkdir(mode=0o700, exist_ok=True)
                write_whole(self.steering().decisions(), self._file)
                self._file.chmod(0o600)
        except OSError as error:
            self.remark = (
                f"Cannot write {self._file}: {error.strerror}. Save before the server stops."
            )
