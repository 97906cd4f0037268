"""Read labels in any format, and choose among their classes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from skytally.errors import InputError, SkytallyError
from skytally.labels.coco import read_coco
from skytally.labels.dataset import LabelSet
from skytally.labels.folders import is_label_file, read_data_yaml, read_folder
from skytally.labels.geographic import read_over_raster

_YAML, _GIS = (".yaml", ".yml"), (".geojson", ".gpkg", ".shp")


def _main_file(folder: Path) -> Path | None:
    """A folder may be named in place of the one file in it that lists the set."""
    for suffixes in (_YAML, (".json",)):
        found = sorted(path for path in folder.iterdir() if path.suffix.lower() in suffixes)
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(folder, f"holds {found[0].name} and {found[1].name}; name one")
    return None


def read_labels(path: Path, images: Path | None, scratch: Path) -> dict[str, LabelSet]:
    """By split; a set with none is under "". Images cut from a raster are saved in `scratch`."""
    if not path.exists():
        raise InputError(path, "no such file or folder")
    path = (
        path.is_dir() and not any(map(is_label_file, path.iterdir())) and _main_file(path)
    ) or path
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in _YAML:
        sets = read_data_yaml(path)
    elif suffix in _GIS:
        sets = {"": read_over_raster(path, images, scratch)}
    elif suffix == ".json":
        sets = {"": read_coco(path, images)}
    elif path.is_dir() or suffix in (".txt", ".xml", ".png"):
        sets = {"": read_folder(path, images)}
    else:
        raise InputError(path, "not a kind of label file that is read")
    if not any(one.images for one in sets.values()):
        raise next(
            (e for one in sets.values() for e in one.failed), InputError(path, "lists no images")
        )
    return sets


def with_classes(sets: Sequence[LabelSet], choice: str | None) -> list[LabelSet]:
    """`choice` lists the classes to keep, each perhaps renamed, as in "car,van=car,truck"."""
    if not choice:
        return list(sets)
    pairs = (part.lower().partition("=") for part in choice.split(",") if part.strip())
    new_by_old = {old.strip(): new.strip() or old.strip() for old, _, new in pairs}
    known = {name for one in sets for name in one.class_by_id.values()}
    if unknown := sorted(new_by_old.keys() - known):
        raise SkytallyError(
            f"the labels have no class {unknown[0]!r}, only {', '.join(sorted(known))}"
        )
    chosen = []
    for one in sets:
        images = [
            image.with_boxes(np.isin(image.class_name, list(new_by_old))) for image in one.images
        ]
        images = [
            replace(i, class_name=np.array([new_by_old[n] for n in i.class_name], str))
            for i in images
        ]
        class_by_id = {key: new_by_old.get(name, name) for key, name in one.class_by_id.items()}
        chosen.append(replace(one, images=images, class_by_id=class_by_id))
    return chosen
