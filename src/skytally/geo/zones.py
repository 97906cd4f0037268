"""Named areas, from the files that a GIS saves."""

import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from pyproj import Transformer
from pyproj.exceptions import ProjError

from skytally import limits
from skytally.errors import InputError

VECTOR_SUFFIXES = (".geojson", ".json", ".gpkg", ".kml", ".kmz", ".shp")
_NAME_FIELDS = ("name", "zone", "label", "title", "id")


class Feature(NamedTuple):
    shape: shapely.Geometry  # WGS 84
    properties: dict[str, Any]


@dataclass(frozen=True)
class Zone:
    name: str
    shape: shapely.Geometry  # WGS 84
    capacity: int | None


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):  # A list, which would be compared item by item.
        return value.tolist()
    return None if value != value else value  # GDAL's unset numbers arrive as NaN.


def _layer_features(path: Path, layer: str) -> Iterator[Feature]:
    from pyogrio.raw import read

    facts, _, wkb, columns = read(
        path,
        layer=layer,
        force_2d=True,
        datetime_as_string=True,
        max_features=limits.SHAPES.most + 1,
    )
    limits.SHAPES.check(path, len(wkb))
    if not len(wkb):
        return
    if not facts["crs"]:
        raise InputError(path, "it has no CRS; a Shapefile needs its .prj file")
    to_lonlat = Transformer.from_crs(facts["crs"], "OGC:CRS84", always_xy=True)
    shapes = shapely.from_wkb(wkb, on_invalid="fix")
    limits.VERTICES.check(path, shapely.get_num_coordinates(shapes).sum())
    shapes = shapely.transform(
        shapes,
        lambda xy: np.column_stack(to_lonlat.transform(*xy.T.tolist())),
    )
    if not (np.abs(shapely.get_coordinates(shapes)) <= (360, 90)).all():
        reason = "its coordinates are not in its CRS; GeoJSON takes longitude, then latitude"
        raise InputError(path, reason)
    for shape, *values in zip(shapes, *(column.tolist() for column in columns), strict=True):
        if shape is not None and not shape.is_empty:
            yield Feature(shape, dict(zip(facts["fields"], map(_plain, values), strict=True)))


def _check_size(path: Path) -> None:
    limits.SHAPES_BYTES.check_file(path)
    suffix = path.suffix.lower()
    if suffix in (".geojson", ".json"):
        limits.check_json(path, limits.SHAPES_BYTES.read_bytes(path))
    elif suffix == ".shp" and path.with_suffix(".dbf").exists():
        limits.SHAPES_BYTES.check_file(path.with_suffix(".dbf"))
    elif suffix == ".kmz":
        with zipfile.ZipFile(path) as archive:
            limits.SHAPES_BYTES.check(path, sum(one.file_size for one in archive.infolist()))


def read_features(path: Path, only_layer: str | None = None) -> list[Feature]:
    """Those of every layer, or of `only_layer` where the file has one of that name."""
    from pyogrio import errors, list_layers

    if not path.is_file():
        raise InputError(path, "no such file")
    if path.suffix.lower() not in VECTOR_SUFFIXES:
        raise InputError(path, "not a GeoJSON, GeoPackage, KML or Shapefile")
    try:
        _check_size(path)
        layers = [name for name, shape_type in list_layers(path) if shape_type]
        warnings.filterwarnings("ignore", "Several features with id")  # Its field keeps the id.
        chosen = [name for name in layers if name == only_layer] or layers
        features: list[Feature] = []
        vertex_count = 0
        for layer in chosen:
            own = list(_layer_features(path, layer))
            features += own
            vertex_count += shapely.get_num_coordinates([one.shape for one in own]).sum()
            limits.SHAPES.check(path, len(features))
            limits.VERTICES.check(path, vertex_count)
        return features
    except ProjError as error:
        raise InputError(path, "its CRS has no tie to the Earth") from error
    except (
        errors.DataSourceError,
        errors.DataLayerError,
        zipfile.BadZipFile,
        UnicodeDecodeError,
    ) as error:
        raise InputError(path, f"cannot be read as shapes: {error}") from error


def _capacity(path: Path, name: str, value: Any) -> int | None:
    text = "" if value is None else str(value).strip().removesuffix(".0")
    if text and not (text.isdecimal() and len(text) < 19):
        raise InputError(path, f"the capacity of {name!r} is {value!r}, not a whole number")
    return int(text) if text else None


def _area_of(shape: shapely.Geometry) -> shapely.Geometry:
    """The area that a shape encloses. A path that ends where it began counts as an outline."""
    parts = shapely.get_parts(shape)
    paths = (part for part in parts if part.geom_type == "LineString" and part.length)
    closed = [shapely.Polygon(path) for path in paths if path.is_closed]
    polygons = [*closed, *(part for part in parts if part.area)]
    return shapely.union_all(shapely.make_valid(polygons, method="structure", keep_collapsed=False))


def _fields(properties: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): v for key, v in properties.items() if v not in (None, "")}


def shape_name(properties: dict[str, Any], otherwise: str) -> str:
    fields = _fields(properties)
    name = str(next((fields[key] for key in _NAME_FIELDS if key in fields), otherwise))
    return name.removesuffix(".0") if name[:-2].isdecimal() else name


def read_zones(path: Path) -> list[Zone]:
    zones: list[Zone] = []
    uses: Counter[str] = Counter()
    features = read_features(path, "zones")
    limits.ZONES.check(path, len(features))
    for shape, properties in features:
        area = _area_of(shape)
        name = shape_name(properties, f"zone {len(zones) + 1}")
        if area.is_empty and shape.length and shapely.get_num_coordinates(shape) > 3:
            raise InputError(path, f"{name!r} is an open path; draw it as a polygon, or remove it")
        if area.is_empty:
            continue  # A pin or a measuring line.
        uses[name] += 1
        name = name if uses[name] == 1 else f"{name} ({uses[name]})"
        zones.append(Zone(name, area, _capacity(path, name, _fields(properties).get("capacity"))))
    if not zones:
        raise InputError(path, "it holds no polygon")
    return zones
