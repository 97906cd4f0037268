"""Lines and zones fixed to the ground, and what a track does at them."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from skytally.errors import InputError, SkytallyError
from skytally.geo.zones import Zone, read_features, read_zones, shape_name
from skytally.tracking.tracks import Track

# In its own lengths: a vehicle is across once it is this far past, so one that waits counts once.
MARGIN = 0.25
PIXEL_UNITS = "pixels"  # the `units` of a GeoJSON file that the preview saved


@dataclass(frozen=True)
class Gate:
    name: str
    shape: shapely.Geometry  # a line of two points or an area, in the first frame's pixels

    @property
    def is_line(self) -> bool:
        return bool(self.shape.geom_type == "LineString")

    @property
    def directions(self) -> tuple[str, str]:
        """The ways onto its negative and its positive side."""
        return ("left", "right") if self.is_line else ("out", "in")

    def sides(self, xy: np.ndarray) -> np.ndarray:
        """Signed distances: positive to a line's right, and inside a zone."""
        if self.is_line:
            start, end = shapely.get_coordinates(self.shape)
            return (xy - start) @ ((end - start)[::-1] * (-1, 1)) / self.shape.length
        distance = shapely.distance(self.shape.boundary, shapely.points(xy))
        return np.where(shapely.contains_xy(self.shape, *xy.T), distance, -distance)


class Passage(NamedTuple):
    time_s: float
    direction: str


def _line(name: str, points: np.ndarray) -> Gate:
    if points.shape != (2, 2) or not np.isfinite(points).all() or (points[0] == points[1]).all():
        raise ValueError(f"the line {name!r} needs two different points")
    return Gate(name, shapely.LineString(points))


def parse_line(text: str) -> Gate:
    name, _, numbers = text.rpartition(":")
    try:
        if not name.strip():
            raise ValueError
        return _line(name.strip(), np.array(numbers.split(","), float).reshape(2, 2))
    except ValueError:
        raise SkytallyError(
            f"a line is NAME:X1,Y1,X2,Y2 with two different points, not {text!r}"
        ) from None


def _in_pixels(path: Path) -> list[Gate] | None:
    try:
        content = json.loads(path.read_bytes()) if path.suffix.lower().endswith("json") else None
    except (OSError, ValueError, RecursionError):
        return None  # GDAL says what is wrong with it.
    if not isinstance(content, dict) or content.get("units") != PIXEL_UNITS:
        return None
    gates = []
    try:
        for number, feature in enumerate(content["features"], 1):
            shape = shapely.from_geojson(json.dumps(feature["geometry"]))
            name = shape_name(feature.get("properties") or {}, f"zone {number}")
            area = shapely.make_valid(shape, method="structure", keep_collapsed=False)
            gates.append(
                Gate(name, area) if area.area else _line(name, shapely.get_coordinates(shape))
            )
    except (KeyError, TypeError, ValueError, AttributeError, shapely.errors.ShapelyError) as error:
        raise InputError(path, f"shape {len(gates) + 1} cannot be used: {error}") from error
    return gates


def read_gates(path: Path) -> tuple[list[Gate], bool]:
    """Zones and lines; and whether they are in longitude and latitude, still to be placed."""
    if (gates := _in_pixels(path)) is not None:
        return gates, False
    features = read_features(path, "zones")
    lines = [
        Gate(shape_name(one.properties, f"line {number}"), one.shape)
        for number, one in enumerate(features, 1)
        if one.shape.geom_type == "LineString" and shapely.get_num_points(one.shape) == 2
    ]
    zones: list[Zone] = read_zones(path) if len(lines) < len(features) or not lines else []
    return lines + [Gate(zone.name, zone.shape) for zone in zones], True


def share_inside(gate: Gate, outline: shapely.Geometry | np.ndarray) -> np.ndarray:
    measure = shapely.length if gate.is_line else shapely.area
    return measure(shapely.intersection(gate.shape, outline)) / measure(gate.shape)


def _settled_sides(distance: np.ndarray, margin: float) -> np.ndarray:
    """The rows at which the track is clearly on one side. Its ends count if it really moved."""
    is_clear = np.abs(distance) > margin
    is_clear[[0, -1]] |= np.ptp(distance) > 2 * margin
    return np.flatnonzero(is_clear)


def passages(gate: Gate, track: Track, times_s: np.ndarray) -> tuple[bool, list[Passage]]:
    """Whether it starts inside a zone, and each time that it passes the line or the zone's edge."""
    low, high = np.reshape(gate.shape.bounds, (2, 2))
    if (track.xy.max(0) < low).any() or (track.xy.min(0) > high).any():
        return False, []
    distance, margin = gate.sides(track.xy.astype(float)), MARGIN * track.length
    if not gate.is_line:  # A narrow zone has no point far from its edge.
        margin = min(margin, gate.shape.area / gate.shape.length / 2)
    rows = _settled_sides(distance, margin)
    is_positive = distance > 0
    starts_inside = is_positive[rows[0]] if len(rows) else np.median(distance) > 0

    def each() -> Iterator[Passage]:
        for turn in np.flatnonzero(np.diff(is_positive[rows])):
            flips = rows[turn] + np.flatnonzero(
                np.diff(is_positive[rows[turn] : rows[turn + 1] + 1])
            )
            row = flips[-1]
            share = distance[row] / (distance[row] - distance[row + 1])
            x, y = track.xy[row] + share * (track.xy[row + 1] - track.xy[row])
            if not gate.is_line or math.isclose(
                gate.shape.distance(shapely.Point(x, y)), 0, abs_tol=0.05
            ):
                time_s = times_s[row] + share * (times_s[row + 1] - times_s[row])
                yield Passage(float(time_s), gate.directions[int(is_positive[row + 1])])

    return bool(starts_inside) and not gate.is_line, list(each())
