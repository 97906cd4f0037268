"""Write video as WebM, the one kind that OpenCV's wheel can encode and that browsers play."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from skytally.atomic import replacing
from skytally.errors import InputError


def write_webm(
    path: Path, frames: Iterable[np.ndarray], fps: float, size_px: tuple[int, int]
) -> None:
    with replacing(path) as draft:
        video = cv2.VideoWriter(str(draft), cv2.VideoWriter.fourcc(*"VP80"), fps, size_px)
        if not video.isOpened():
            raise InputError(path, "this build of OpenCV cannot write WebM")
        try:
            for rgb in frames:
                video.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        finally:
            video.release()
