"""Write video as WebM, the one kind that OpenCV's wheel can encode and that browsers play."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from skytally.atomic import replacing
from skytally.errors import InputError


@contextmanager
def _no_error_output() -> Iterator[None]:
    """OpenCV prints that WebM does not support VP8's tag, whatever its log level, and goes on."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def write_webm(
    path: Path, frames: Iterable[np.ndarray], fps: float, size_px: tuple[int, int]
) -> None:
    with replacing(path) as draft:
        with _no_error_output():
            video = cv2.VideoWriter(str(draft), cv2.VideoWriter.fourcc(*"VP80"), fps, size_px)
        if not video.isOpened():
            raise InputError(path, "this build of OpenCV cannot write WebM")
        try:
            for rgb in frames:
                video.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        finally:
            video.release()
