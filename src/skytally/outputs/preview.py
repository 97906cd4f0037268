"""`preview.html`: a picture on which to click out lines and zones."""

from pathlib import Path

import numpy as np

from skytally.outputs.pages import write_page

PREVIEW_NAME = "preview.html"


def write_preview(
    folder: Path, jpeg: bytes, size_px: tuple[int, int], lonlat_grid: np.ndarray | None = None
) -> Path:
    """With a (rows, columns, 2) grid of places over the picture, the shapes are saved as those."""
    data = {"size": size_px, "grid": None if lonlat_grid is None else lonlat_grid.tolist()}
    return write_page(folder, "preview.html", name=PREVIEW_NAME, jpeg=jpeg, data=data, summary=None)
