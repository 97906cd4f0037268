"""The paths that jobs are given."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from skytally.errors import InputError, SkytallyError

PathArgument = str | os.PathLike[str]


def listed_paths(given: PathArgument | Iterable[PathArgument]) -> list[Path]:
    paths = [Path(given)] if isinstance(given, str | os.PathLike) else [Path(p) for p in given]
    if not paths:
        raise SkytallyError("no input was given")
    return list(dict.fromkeys(paths))


def output_folder(given: PathArgument) -> Path:
    """Create the folder, and fail now if it cannot be written, not after the work."""
    folder = Path(given)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(folder, f"cannot be the output folder: {error.strerror}") from error
    return folder
