"""Turn the files, folders and URLs that a user gives into a list of inputs."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from skytally.errors import InputError
from skytally.ledger import Ledger

# A folder that holds this file has only pictures that skytally drew, so searches pass it by.
DRAWN_MARKER = ".skytally-output"
ANNOTATED_VIDEO = "annotated.webm"
UNREAD_PHOTO = "this kind of photo is not read; export it as JPEG"
_UNREAD_PHOTOS = (".arw", ".avif", ".bmp", ".cr2", ".cr3", ".dng", ".heic", ".heif", ".nef")
_URL = re.compile(
    r"((?:https?|rtsps?|rtmps?|udp|rtp|tcp|srt)://)([^/?#]*@)?([^?#]*)(.*)",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class Input:
    name: str  # a path, or a URL without its password and query, which often holds a token
    url: str | None = field(default=None, repr=False)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    def without_secrets(self, text: str) -> str:
        parts = _URL.fullmatch(self.url or "")
        for secret in filter(None, parts.group(2, 4) if parts else ()):
            text = text.replace(secret, "")
        return text


def url_input(text: str) -> Input | None:
    if not (url := _URL.fullmatch(text)):
        return None
    # A password may hold any sign, and some cameras take theirs in the path.
    is_web, after_password = (
        url[1].lower().startswith("http"),
        text[len(url[1]) :].rpartition("@")[2],
    )
    if not is_web:
        return Input(url[1] + re.split("[/?#&]", after_password)[0], text)
    is_split = not url[2] and re.match(r"[^/\[]*:(?!\d+(/|$))", url[3])
    return Input(url[1] + (re.split("[?#]", after_password)[0] if is_split else url[3]), text)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def _search(
    folder: Path, suffixes: Collection[str], output: Path, failed: list[InputError]
) -> Iterator[Path]:
    def note(error: OSError) -> None:
        failed.append(InputError.from_os(error.filename, error))

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=note, followlinks=True):
        real = os.path.realpath(parent)
        is_ours = DRAWN_MARKER in names or real == os.path.realpath(output)
        if real in visited or (is_ours and Path(parent) != folder):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        if drawn := [name for name in names if name.startswith(("mosaic", ANNOTATED_VIDEO))]:
            ledger = Ledger(Path(parent))
            names[:] = set(names) - {name for name in drawn if ledger.is_ours(name)}
        for name in sorted(names):
            if not _is_hidden(name) and Path(name).suffix.lower() in suffixes:
                yield Path(parent, name)
        stems = {Path(name).stem for name in names if Path(name).suffix.lower() in suffixes}
        for path in (Path(parent, name) for name in sorted(names) if not _is_hidden(name)):
            # A raw file beside its JPEG is a sidecar; alone, it is a photo that would be missed.
            if path.suffix.lower() in _UNREAD_PHOTOS and path.stem not in stems:
                failed.append(InputError(path, UNREAD_PHOTO))


def find_inputs(
    given: Iterable[str], suffixes: Collection[str], output: Path
) -> tuple[list[Input], list[InputError]]:
    """Each URL, and each file named or found below a folder, once; and what gave none.

    A search does not enter the `output` folder.
    """
    by_identity: dict[str, Input] = {}
    failed: list[InputError] = []
    for text in given:
        if remote := url_input(text):
            name = remote.name
            others = sum(
                key != text and one.name.endswith(name) for key, one in by_identity.items()
            )
            by_identity.setdefault(text, Input(f"({others + 1}) {name}" if others else name, text))
            continue
        if not text:
            failed.append(InputError('""', "an input's name is empty"))
            continue
        path = Path(text)
        found = list(_search(path, suffixes, output, failed)) if path.is_dir() else [path]
        if not found:
            failed.append(InputError(path, "the folder holds no file of a kind that is read"))
        for file in found:
            if file.is_file():
                by_identity.setdefault(os.path.realpath(file), Input(str(file)))
            else:
                reason = "not a regular file" if file.exists() else "no such file or folder"
                failed.append(InputError(file, reason))
    return list(by_identity.values()), failed
