"""Turn the paths that a user gives into a list of files."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from skytally.errors import InputError

# A folder that holds this file has only pictures that skytally drew, so searches pass it by.
DRAWN_MARKER = ".skytally-output"


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def _search(
    folder: Path, suffixes: Collection[str], output: Path, failed: list[InputError]
) -> Iterator[Path]:
    def note(error: OSError) -> None:
        failed.append(InputError(error.filename, error.strerror or str(error)))

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=note, followlinks=True):
        real = os.path.realpath(parent)
        is_ours = DRAWN_MARKER in names or real == os.path.realpath(output)
        if real in visited or (is_ours and Path(parent) != folder):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        for name in sorted(names):
            if not _is_hidden(name) and Path(name).suffix.lower() in suffixes:
                yield Path(parent, name)


def find_files(
    inputs: Iterable[Path], suffixes: Collection[str], output: Path
) -> tuple[list[Path], list[InputError]]:
    """Each file named or found below a folder, once, and the inputs that gave none.

    A search does not enter the `output` folder.
    """
    by_real_path: dict[str, Path] = {}
    failed: list[InputError] = []
    for path in inputs:
        found = list(_search(path, suffixes, output, failed)) if path.is_dir() else [path]
        if not found:
            failed.append(InputError(path, "the folder holds no JPEG, PNG, TIFF or WebP file"))
        for file in found:
            if file.is_file():
                by_real_path.setdefault(os.path.realpath(file), file)
            else:
                reason = "not a regular file" if file.exists() else "no such file or folder"
                failed.append(InputError(file, reason))
    return list(by_real_path.values()), failed
