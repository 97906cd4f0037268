"""Decoded training images, kept in memory while there is room."""

from pathlib import Path

import numpy as np

from skytally.sources.photos import read_photo

MAX_KEPT_BYTES = 4 * 2**30


class ImageStore:
    def __init__(self) -> None:
        self._kept: dict[Path, np.ndarray] = {}
        self._free_bytes = MAX_KEPT_BYTES

    def __getitem__(self, path: Path) -> np.ndarray:
        if path in self._kept:
            return self._kept[path]
        rgb = read_photo(path)
        if rgb.nbytes <= self._free_bytes:
            self._kept[path] = rgb
            self._free_bytes -= rgb.nbytes
        return rgb
