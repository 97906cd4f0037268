"""`skytally detect`: photos in; a table, a summary and a report out."""

import heapq
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skytally.boxes.detections import Detections
from skytally.boxes.suppression import Suppression
from skytally.detection.detector import DEFAULT_SUPPRESSION, Detector
from skytally.errors import InputError
from skytally.jobs.parallel import map_images, photo_pixels
from skytally.jobs.paths import PathArgument, listed_paths, output_folder
from skytally.jobs.progress import Progress, no_progress
from skytally.outputs import pictures
from skytally.outputs.annotated import AnnotatedFolder
from skytally.outputs.pages import write_page
from skytally.outputs.summary import write_summary
from skytally.outputs.tables import DETECTION_COLUMNS, detection_rows, write_table
from skytally.sources.inputs import find_files
from skytally.sources.photos import PHOTO_SUFFIXES, read_photo

PREVIEWS, PREVIEW_SIDE_PX = 24, 900
GALLERY_CROPS, CROP_SIDE_PX = 120, 96


@dataclass(frozen=True)
class DetectResult:
    detections: dict[str, Detections]  # by source, for every input that was read
    failed: list[InputError]
    by_class: dict[str, int]
    report: Path | None


class _Crop(NamedTuple):
    score: float
    class_name: str
    source: str
    jpeg: bytes


def _least_sure(source: Path, rgb: np.ndarray, found: Detections) -> list[_Crop]:
    crops = []
    for one in found[-GALLERY_CROPS:]:
        name = str(one.class_name[0])
        crop = pictures.crop_around(rgb, one.xyxy[0], CROP_SIDE_PX, pictures.class_colour(name))
        crops.append(_Crop(float(one.score[0]), name, str(source), pictures.encode_jpeg(crop)))
    return crops


def detect(
    inputs: PathArgument | Sequence[PathArgument],
    output: PathArgument,
    *,
    score: float | None = None,
    model: PathArgument | None = None,
    threads: int | None = None,
    suppression: Suppression = DEFAULT_SUPPRESSION,
    annotate: bool = False,
    report: bool = True,
    note: str = "",
    progress: Progress = no_progress,
) -> DetectResult:
    """Find the vehicles in files and folders. An input that fails is listed, and the rest done.

    `note` is shown under the report's title.
    """
    started_s = time.perf_counter()
    detector = Detector(score, threads, model, suppression)
    folder = output_folder(output)
    sources, failed = find_files(listed_paths(inputs), PHOTO_SUFFIXES, folder)
    annotated = AnnotatedFolder(folder / "annotated", sources) if annotate else None
    previewed = set(sources[:: len(sources) // (PREVIEWS + 1) + 1] if report else ())
    previews: dict[str, bytes] = {}

    def search(source: Path) -> tuple[Detections, list[_Crop]]:
        rgb = read_photo(source)
        found = detector(rgb)
        crops = _least_sure(source, rgb, found) if report else []
        if source in previewed:
            previews[str(source)] = pictures.preview(rgb, found, PREVIEW_SIDE_PX)
        if annotated:
            annotated.draw(source, rgb, found)
        return found, crops

    detections: dict[str, Detections] = {}
    gallery: list[_Crop] = []
    outcomes = map_images(search, sources, photo_pixels, detector.threads)
    for done, (source, outcome) in enumerate(zip(sources, outcomes, strict=True), 1):
        if isinstance(outcome, InputError):
            failed.append(outcome)
        else:
            detections[str(source)] = outcome[0]
            gallery = heapq.nsmallest(GALLERY_CROPS, gallery + outcome[1])
        progress(done / len(sources), source.name)

    rows = (row for source, found in detections.items() for row in detection_rows(source, found))
    write_table(folder / "detections.csv", DETECTION_COLUMNS, rows)
    counted = Counter(name for found in detections.values() for name in found.class_name.tolist())
    by_class = {name: counted[name] for name in detector.model.settings.class_names}
    settings = {"score": detector.score, "model": model, "suppression": suppression}
    facts = {
        "detections": counted.total(),
        "vehicles": None,
        "by_class": by_class,
        "settings": settings | {"threads": detector.threads},
    }
    summary = write_summary(folder, len(detections) + len(failed), failed, facts, started_s)
    shown = {"detections": detections, "previews": previews, "gallery": gallery, "note": note}
    page = write_page(folder, "detect.html", summary=summary, **shown) if report else None
    return DetectResult(detections, failed, by_class, page)
