"""`survey.zip`: a whole survey, from which `skytally report` works. It holds no code."""

import json
import zipfile
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from skytally.atomic import replacing
from skytally.errors import InputError
from skytally.geo.zones import Zone
from skytally.survey.result import Source, Survey, Vehicle, Visit
from skytally.survey.sightings import Sightings

FORMAT_VERSION = 1
ARCHIVE_NAME = "survey.zip"
_RECORDS: dict[str, Any] = {"sources": Source, "vehicles": Vehicle, "visits": Visit, "zones": Zone}
_SHAPES = ("footprint", "covered", "shape")
_TUPLES = ("size_px", "camera_lonlat", "visits")


def _as_json(value: Any) -> Any:
    if isinstance(value, shapely.Geometry):
        return value.wkb_hex
    if isinstance(value, InputError):
        return [value.source, value.reason]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return vars(value) if isinstance(value, tuple(_RECORDS.values())) else str(value)


def _record(kind: Any, stored: dict[str, Any]) -> Any:
    shapes = {key: shapely.from_wkb(stored[key]) for key in _SHAPES if key in stored}
    return kind(**stored | shapes | {key: tuple(stored[key]) for key in _TUPLES if stored.get(key)})


def save_survey(folder: Path, survey: Survey) -> None:
    facts = {k: v for k, v in vars(survey).items() if k not in ("sightings", "pictures")}
    with replacing(folder / ARCHIVE_NAME) as draft, zipfile.ZipFile(draft, "w") as archive:
        content = json.dumps({"format_version": FORMAT_VERSION} | facts, default=_as_json)
        archive.writestr("survey.json", content, zipfile.ZIP_DEFLATED, 1)
        for name, column in vars(survey.sightings).items():
            with archive.open(f"sightings/{name}.npy", "w", force_zip64=True) as file:
                np.save(file, column, allow_pickle=False)
        for name, jpeg in survey.pictures.items():
            archive.writestr(f"{name}.jpg", jpeg)


def load_survey(folder: Path) -> Survey:
    path = folder / ARCHIVE_NAME
    if not path.is_file():
        raise InputError(
            folder, f"holds no {ARCHIVE_NAME}; give a folder that `skytally detect` wrote"
        )
    try:
        with zipfile.ZipFile(path) as archive:
            facts = json.loads(archive.read("survey.json"))
            if facts.pop("format_version") > FORMAT_VERSION:
                raise InputError(path, "written by a newer skytally; upgrade to read it")
            columns = (archive.open(f"sightings/{column.name}.npy") for column in fields(Sightings))
            facts["sightings"] = Sightings(*(np.load(file, allow_pickle=False) for file in columns))
            jpegs = (name for name in archive.namelist() if name.endswith(".jpg"))
            facts["pictures"] = {name.removesuffix(".jpg"): archive.read(name) for name in jpegs}
        for key, kind in _RECORDS.items():
            facts[key] = [_record(kind, stored) for stored in facts[key]]
        return Survey(**facts | {"failed": [InputError(*pair) for pair in facts["failed"]]})
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        shapely.errors.ShapelyError,
        KeyError,
        ValueError,
        TypeError,
    ) as error:
        raise InputError(path, f"damaged: {error}") from error
