"""Sets that keep each image's labels in a file of their own, and YOLO's `data.yaml`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import yaml

from skytally.errors import InputError
from skytally.labels.dataset import LabelSet
from skytally.labels.marks import Mark, labelled_image, upright
from skytally.labels.text_lines import read_lines
from skytally.labels.voc import read_voc
from skytally.sources.photos import PHOTO_SUFFIXES, opened_photo, read_photo, shown_size_px

COWC_SIDE_PX = 32
_COWC_MASK = re.compile(r"(.+)_(annotated_cars|annotation)", re.IGNORECASE)
_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")
_NOT_LABELS = re.compile(
    r"readme.*|licen[sc]e.*|train|val|valid|test|trainval|.*\.aux", re.IGNORECASE
)


def _files_below(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and name != "ImageSets"
        )
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _is_mask(path: Path) -> bool:
    return path.suffix.lower() == ".png" and bool(_COWC_MASK.fullmatch(path.stem))


def is_label_file(path: Path) -> bool:
    is_text = path.suffix.lower() in (".txt", ".xml") and path.name not in _NAME_LISTS
    return _is_mask(path) or (is_text and not _NOT_LABELS.fullmatch(path.stem))


def _class_names(files: Sequence[Path]) -> list[str]:
    lists = (path for path in files if path.suffix == ".names" or path.name in _NAME_LISTS)
    path = next(lists, None)
    return path.read_text("utf-8-sig", "replace").strip().splitlines() if path else []


def _cowc_marks(path: Path) -> list[Mark]:
    rows, columns = np.nonzero(read_photo(path).max(2))
    half_px = COWC_SIDE_PX / 2
    centres = zip((columns + 0.5).tolist(), (rows + 0.5).tolist(), strict=True)
    return [upright("car", x - half_px, y - half_px, x + half_px, y + half_px) for x, y in centres]


class _Images:
    """Finds a label file's image by its stem, and among several by the folders that they share."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._by_stem = defaultdict(list)
        for path in paths:
            if path.suffix.lower() in PHOTO_SUFFIXES and not _is_mask(path):
                self._by_stem[path.stem].append(path)

    def of(self, label: Path, stem: str) -> Path | None:
        found = self._by_stem.get(stem) or self._by_stem.get(
            f"{stem}_co", []
        )  # VEDAI's colour images
        return max(found, key=lambda path: len(set(path.parts) & set(label.parts)), default=None)


def read_label_files(
    name: str, labels: Sequence[Path], photos: Sequence[Path], names: Sequence[str]
) -> LabelSet:
    images, failed = _Images(photos), []
    marks_by_path: dict[Path, list[Mark]] = {}
    for label in labels:

        @cache
        def size_px(label: Path = label) -> tuple[int, int]:
            if (path := images.of(label, label.stem)) is None:
                raise InputError(label, "no image has its name")
            with opened_photo(path) as photo:
                return shown_size_px(photo)

        try:
            if mask := _is_mask(label) and _COWC_MASK.fullmatch(label.stem):
                by_stem = {mask[1]: _cowc_marks(label)}
            elif label.suffix.lower() == ".xml":
                by_stem = {label.stem: read_voc(label)}
            else:
                by_stem = read_lines(label, names, size_px)
        except InputError as error:
            failed.append(error)
            continue
        for stem, marks in by_stem.items():
            # A missing image keeps its labels, so that they can still be converted or counted.
            marks_by_path.setdefault(
                images.of(label, stem) or label.with_name(f"{stem}.png"), marks
            )
    # Roboflow names its altered copies of one photo <photo>.rf.<hash>.
    rows = enumerate(marks_by_path.items())
    labelled = [
        labelled_image(n, path, path.stem.partition(".rf.")[0], marks) for n, (path, marks) in rows
    ]
    used = sorted({str(name) for image in labelled for name in image.class_name})
    classes = dict.fromkeys([*(one.strip().lower() for one in names), *used])
    return LabelSet(name, labelled, dict(enumerate(classes)), failed)


def read_folder(path: Path, image_folder: Path | None) -> LabelSet:
    """`path` is a folder, or one label file whose images lie beside it or one folder up."""
    files = list(_files_below(path if path.is_dir() else path.parent))
    photos = list(_files_below(image_folder)) if image_folder else files
    labels = list(filter(is_label_file, files)) if path.is_dir() else [path]
    if not labels:
        raise InputError(path, "holds no label files")
    if not image_folder and not any(one.suffix.lower() in PHOTO_SUFFIXES for one in photos):
        above = (path if path.is_dir() else path.parent).resolve().parent
        photos = [one for name in ("images", "JPEGImages") for one in _files_below(above / name)]
    return read_label_files(path.resolve().stem, labels, photos, _class_names(files))


def _yolo_photos(entry: str, roots: Sequence[Path], path: Path) -> list[Path]:
    # Roboflow writes ../train/images for a folder that lies beside the file.
    places = (root / text for text in (entry, entry.removeprefix("../")) for root in roots)
    if (place := next(filter(Path.exists, places), None)) is None:
        raise InputError(path, f"it names {entry}, which is not there")
    if place.is_dir():
        return [one for one in _files_below(place) if one.suffix.lower() in PHOTO_SUFFIXES]
    lines = place.read_text("utf-8-sig", "replace").splitlines()
    return [place.parent / line.strip() for line in lines if line.strip()]


def _yolo_label(photo: Path) -> Path:
    above, found, below = photo.with_suffix(".txt").absolute().as_posix().rpartition("/images/")
    return Path(f"{above}/labels/{below}" if found else below)


def read_data_yaml(path: Path) -> dict[str, LabelSet]:
    """By split: `train`, `val` and `test`. An image with no label file holds nothing."""
    try:
        content = yaml.safe_load(path.read_bytes())
        listed = content["names"]
        names = [str(listed[number]) for number in range(len(listed))]
        roots = (path.parent / str(content.get("path") or ""), path.parent)
    except (yaml.YAMLError, LookupError, TypeError) as error:
        raise InputError(
            path, f"not a YOLO data file with `names` numbered from 0: {error}"
        ) from error
    sets = {}
    for split in filter(content.get, ("train", "val", "test")):
        entries = content[split] if isinstance(content[split], list) else [content[split]]
        try:
            photos = [photo for entry in entries for photo in _yolo_photos(str(entry), roots, path)]
        except InputError:
            if split == "test":
                continue  # It is often listed and not shipped.
            raise
        labelled = {photo for photo in photos if _yolo_label(photo).is_file()}
        own = read_label_files(
            f"{path.resolve().parent.name}/{split}",
            [_yolo_label(p) for p in photos if p in labelled],
            photos,
            names,
        )
        empty = enumerate((photo for photo in photos if photo not in labelled), len(own.images))
        images = [*own.images, *(labelled_image(n, photo, photo.stem, []) for n, photo in empty)]
        sets[split] = replace(own, images=images, is_validation=split == "val")
    return sets
