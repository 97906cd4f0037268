"""Where each frame was taken: as a table, as GeoJSON, and against the flight's own GPS."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from skytally.geo.earth import offsets_en_m, unwrapped
from skytally.geo.zones import Feature
from skytally.outputs.gis import write_geojson
from skytally.outputs.tables import plain_path, write_table
from skytally.positioning.position import Position

_OWN_COLUMNS = (
    *("time_s", "status", "lon", "lat", "height_m", "error_m"),
    *("centre_lon", "centre_lat", "centre_error_m", "heading_deg"),
)
# GPS is doubted when it is this much farther off than the position's own error allows.
GPS_ALLOWANCE_M = 15.0


class Located(NamedTuple):
    source: str
    frame: int
    position: Position
    gps_lonlat: np.ndarray | None  # what the tags or the telemetry claim

    @property
    def place(self) -> tuple[float, float, float] | None:
        """Longitude, latitude and error: the camera's, or failing that the frame's middle."""
        p = self.position
        for lon, lat, error_m in (
            (p.lon, p.lat, p.error_m),
            (p.centre_lon, p.centre_lat, p.centre_error_m),
        ):
            if lon is not None and lat is not None and error_m is not None:
                return lon, lat, error_m
        return None

    @property
    def from_gps_m(self) -> float | None:
        if self.gps_lonlat is None or self.position.lon is None:
            return None
        own = np.array([self.position.lon, self.position.lat])
        return float(np.linalg.norm(offsets_en_m(own, self.gps_lonlat)))


def _facts(row: Located) -> dict[str, object]:
    values = {key: getattr(row.position, key) for key in _OWN_COLUMNS}
    digits = {key: 3 if key == "time_s" else 8 for key in values}
    return {k: round(v, digits[k]) if isinstance(v, float) else v for k, v in values.items()}


def write_positions(path: Path, rows: Sequence[Located]) -> None:
    cells = ([plain_path(row.source), row.frame, *_facts(row).values()] for row in rows)
    write_table(path, ("source", "frame", *_OWN_COLUMNS), cells)


def write_path(path: Path, rows: Sequence[Located]) -> None:
    """A line for each unbroken run of placed frames, then a point for each of them."""
    lines, points, videos = [], [], {row.source for row in rows if row.frame}
    for (is_placed, _), group in groupby(
        rows, lambda row: (row.place is not None, row.source in videos and row.source)
    ):
        run = list(group) if is_placed else []
        lonlat = np.array([row.place[:2] for row in run if row.place]).reshape(-1, 2)
        for row, place in zip(run, lonlat.round(8), strict=True):
            points.append(
                Feature(
                    shapely.Point(place), {"source": row.source, "frame": row.frame} | _facts(row)
                )
            )
        if len(run) > 1:
            line = shapely.LineString(unwrapped(lonlat, lonlat[0, 0]).round(8))
            lines.append(Feature(line, {"source": run[0].source, "frame": run[0].frame}))
    write_geojson(path, lines + points)


def gps_comparison(rows: Sequence[Located]) -> dict[str, float] | None:
    pairs = [(gap_m, row.position.error_m) for row in rows if (gap_m := row.from_gps_m) is not None]
    if not pairs:
        return None
    gap_m, error_m = np.array(pairs, float).T
    return {
        "frames": len(pairs),
        "median_m": round(float(np.median(gap_m)), 1),
        "largest_m": round(float(gap_m.max()), 1),
        "frames_in_conflict": int((gap_m > error_m + GPS_ALLOWANCE_M).sum()),
    }
