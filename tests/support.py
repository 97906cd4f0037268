import csv
import json

import numpy as np
from PIL import Image


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_summary(folder):
    return json.loads((folder / "summary.json").read_text())


def save_photo(path, rgb, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rgb).save(path, **options)
    return path


def boxes_on_each(cars, found):
    """How many detections have their centre on each (N, 5) car."""
    distance_px = np.linalg.norm(cars[:, None, :2] - found.oriented[:, :2], axis=2)
    return (distance_px < cars[:, 3:4] / 2).sum(1)
