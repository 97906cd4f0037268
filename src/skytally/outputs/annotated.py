"""The folder of pictures with boxes that `--annotate` writes."""

import os
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np

from skytally.atomic import replacing
from skytally.boxes.detections import Detections
from skytally.errors import InputError
from skytally.outputs.pictures import draw_boxes, encode_jpeg
from skytally.sources.inputs import DRAWN_MARKER


def claim_folder(folder: Path) -> Path:
    """Mark a folder as holding only skytally's pictures; refuse one that holds a user's files."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / DRAWN_MARKER).exists() and any(folder.iterdir()):
        raise InputError(folder, "holds files that skytally did not write; choose another -o")
    (folder / DRAWN_MARKER).touch()
    return folder


class AnnotatedFolder:
    """Mirrors the inputs' folders, so that files of one name stay apart."""

    def __init__(self, folder: Path, sources: Sequence[Path]) -> None:
        claim_folder(folder)
        whole = [Path(os.path.abspath(source)) for source in sources]
        by_depth = zip(*(path.parent.parts for path in whole), strict=False)
        shared_depth = len(list(takewhile(lambda names: len(set(names)) == 1, by_depth)))
        self._paths: dict[Path, Path] = {}
        taken: set[str] = set()
        for source, path in zip(sources, whole, strict=True):
            if folder.resolve() in path.resolve().parents:
                raise InputError(source, "would be overwritten by --annotate; choose another -o")
            stem = folder.joinpath(*path.parts[max(shared_depth, 1) : -1], path.stem)
            name, copy = f"{stem}.jpg", 1
            while name.casefold() in taken:
                copy += 1
                name = f"{stem}-{copy}.jpg"
            taken.add(name.casefold())
            self._paths[source] = Path(name)

    def draw(self, source: Path, rgb: np.ndarray, found: Detections) -> None:
        """Draws on `rgb` itself."""
        draw_boxes(rgb, found, with_text=True)
        with replacing(self._paths[source]) as draft:
            draft.write_bytes(encode_jpeg(rgb, quality=90))
