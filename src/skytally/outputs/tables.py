"""CSV files that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from skytally.atomic import replacing
from skytally.boxes.detections import Detections

DETECTION_COLUMNS = (
    *("source", "frame", "class", "score", "x1", "y1", "x2", "y2"),
    *("cx", "cy", "length_px", "width_px", "angle_deg"),
    *("lon", "lat", "length_m", "width_m", "heading_deg", "vehicle_id"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def plain_text(text: str) -> str:
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def plain_path(path: str) -> str:
    """Still the file's path, which a quote in front would not be."""
    return f"./{path}" if path.lstrip(" ").startswith(_FORMULA_STARTS) else path


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with (
        replacing(path) as draft,
        draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(rows)


def detection_rows(source: str, found: Detections) -> Iterator[list[object]]:
    arrays = (found.class_name, found.score.round(4), found.xyxy.round(2), found.oriented.round(2))
    for name, score, xyxy, oriented in zip(*(array.tolist() for array in arrays), strict=True):
        yield [plain_path(source), 0, plain_text(name), score, *xyxy, *oriented, *[""] * 6]
