"""What skytally wrote in an output folder, so that it never takes a user's file for its own."""

import json
import logging
import os
import shutil
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from skytally.digests import file_digest
from skytally.errors import InputError

OWN_PREFIX = ".skytally-"
DRAFT_PREFIX = f"{OWN_PREFIX}draft-"
_FINISHED = ""  # in place of a name, with the key of the job that was finished

_held: dict[Path, "Ledger"] = {}


class Ledger:
    """A line for each version of each file, written before the file is: a kill cannot part them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / f"{OWN_PREFIX}written"
        self._digests: dict[str, set[str]] = defaultdict(set)
        self._current: dict[str, str] = {}
        self._finished, self._notes, self._turn = "", list[str](), threading.Lock()
        with suppress(FileNotFoundError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):
                    name, digest = map(str, json.loads(line))
                    self._finished = digest if name == _FINISHED else ""
                    if name and ".." not in Path(name).parts and not Path(name).anchor:
                        self._digests[name].add(digest)

    def _name(self, path: Path) -> str:
        return path.absolute().relative_to(self.folder).as_posix()

    def is_ours(self, name: str) -> bool:
        path = self.folder / name
        return path.is_file() and file_digest(path) in self._digests.get(name, ())

    def _append(self, name: str, digest: str) -> None:
        with self._turn, self._path.open("a") as file:
            file.write(f"\n{json.dumps([name, digest])}")

    def admit(self, path: Path, draft: Path) -> None:
        """Before `draft` takes the place of `path`. A file that is not ours is moved aside."""
        name, digest = self._name(path), file_digest(draft)
        self._digests[name].add(digest)
        if path.exists() and name not in self._current and not self.is_ours(name):
            names = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
            kept = path.rename(next(one for one in names if not one.exists()))
            self._notes.append(
                f"{name} was edited, or is not known to be ours, so it was kept as {kept.name}"
            )
        self._append(name, digest)
        self._current[name] = digest

    def adopt(self, path: Path) -> None:
        """The user's edits to this file have been taken in, so it may be written over."""
        self._digests[self._name(path)].add(file_digest(path))

    def disown(self, path: Path) -> None:
        """This file holds the user's work, though we wrote it."""
        self._current.pop(self._name(path), None)
        self._digests.pop(self._name(path), None)

    def spare(self, *inputs: str | os.PathLike[str] | None) -> None:
        """An earlier result that this run reads is neither deleted nor written over."""
        real = os.path.realpath(self.folder)
        for path in (Path(os.path.realpath(one)) for one in inputs if one and self._digests):
            if path.is_relative_to(real):
                self._digests.pop(path.relative_to(real).as_posix(), None)

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return notes

    def has_finished(self, key: str | None) -> bool:
        """Whether the last thing done here was this very job, and its files are untouched."""
        return key == self._finished != "" and all(map(self.is_ours, self._digests))

    def finish(self, key: str | None = None, keeps: tuple[str, ...] = ()) -> None:
        """Delete our files that this run did not write, but for names that start with `keeps`."""
        for name in self._digests.keys() - self._current.keys():
            if self.is_ours(name) and name.startswith(("preview.html", *keeps)):
                self._current[name] = file_digest(self.folder / name)
            elif self.is_ours(name):
                (self.folder / name).unlink()
                _remove_if_bare((self.folder / name).parent, self.folder)
        lines = [*self._current.items(), (_FINISHED, key or "")]
        draft = self._path.with_name(f"{DRAFT_PREFIX}written")
        draft.write_text("\n".join(map(json.dumps, lines)))
        draft.replace(self._path)

    def remove_drafts(self) -> None:
        """Those that a killed run left."""
        for folder in {self.folder, *((self.folder / name).parent for name in self._digests)}:
            for draft in folder.glob(f"{DRAFT_PREFIX}*"):
                (shutil.rmtree if draft.is_dir() else Path.unlink)(draft)


def _remove_if_bare(folder: Path, top: Path) -> None:
    while folder != top and not folder.is_symlink():
        if not all(one.name.startswith(OWN_PREFIX) for one in folder.iterdir()):
            return
        for marker in folder.iterdir():
            marker.unlink()
        folder.rmdir()
        folder = folder.parent


def ledger_over(path: Path) -> Ledger | None:
    """That of the nearest folder, from this one up, that a running job holds."""
    folders = (path.absolute(), *path.absolute().parents)
    return next(filter(None, map(_held.get, folders)), None)


def ledger_of(folder: Path) -> Ledger:
    return _held[folder.absolute()]


@contextmanager
def holding(folder: Path) -> Iterator[Ledger]:
    """The system frees the lock of a process that dies, so none is ever stale."""
    lock = FileLock(folder / f"{OWN_PREFIX}lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            folder, "another skytally run is writing here; wait, or choose another -o"
        ) from None
    try:
        ledger = _held[folder.absolute()] = Ledger(folder.absolute())
        ledger.remove_drafts()
        yield ledger
        for note in ledger.take_notes():
            logging.getLogger("skytally").warning("note: %s", note)
    finally:
        _held.pop(folder.absolute(), None)
        lock.release()
