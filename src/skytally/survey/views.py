"""One input once it has been searched, and what its boxes measure on the ground."""

import operator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np
import shapely

from skytally.boxes.detections import Detections
from skytally.boxes.oriented import oriented_from_corners
from skytally.detection.scales import MAX_GSD_M
from skytally.geo.earth import offsets_en_m, unwrapped
from skytally.geo.placement import Placement, pixel_sides_m
from skytally.registration.features import Features

# The middle of a car, and so of its box, is this far off the ground.
CENTRE_ABOVE_M = 0.7


class Patch(NamedTuple):
    """A small picture of part of an input, for the report's map."""

    jpeg: bytes
    box: tuple[float, float, float, float]  # in the input's pixels


class Followed(NamedTuple):
    """A vehicle that was tracked through a video."""

    id: int
    class_name: str
    score: float


@dataclass(eq=False)
class View:
    name: str
    size_px: tuple[int, int]
    placement: Placement | None  # without `is_located`, good only for measuring lengths
    is_located: bool
    notes: list[str]
    time: datetime | None = None
    frame: int | None = None
    shrink: float = 1.0
    found: Detections = field(default_factory=Detections.empty)
    # A raster's pixels may not be square, so these say more than `found.corners`.
    corners: np.ndarray = field(default_factory=lambda: np.zeros((0, 4, 2)))
    crop_ids: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # of pictures on disk
    patches: list[Patch] = field(default_factory=list)
    features: Features | None = None
    searched_px: shapely.Geometry | None = None  # where that is not the whole frame
    block: int | None = None  # views of one block are tied to each other
    visit: int = 0
    track_ids: np.ndarray | None = None  # for a video's still, each box's `Followed` id or 0
    measured: "tuple[tuple[object, ...], Measures] | None" = None  # and what it was made from

    def keep(self, is_kept: np.ndarray) -> None:
        measures = Measures(*(column[is_kept] for column in measure(self)))
        self.found, self.corners = self.found[is_kept], self.corners[is_kept]
        self.measured = (self.placement, self.is_located, self.corners), measures
        self.track_ids = None if self.track_ids is None else self.track_ids[is_kept]
        self.crop_ids = self.crop_ids[is_kept]

    @property
    def is_cut(self) -> np.ndarray:
        """Which boxes reach the frame's edge. A raster's may go beyond it, into its neighbour."""
        gap_px = np.abs(self.found.xyxy - (0, 0, *self.size_px))
        return (gap_px < 2 * self.shrink).any(1)


class Measures(NamedTuple):
    """A row for each box; NaN where unknown."""

    lonlat: np.ndarray
    size_m: np.ndarray  # length, width
    heading_deg: np.ndarray  # of the axis, from 0 to 180
    lean_en: np.ndarray
    error_m: np.ndarray


def measure(view: View) -> Measures:
    """Worked out again only when the view's boxes or its placement have changed."""
    made_from = (view.placement, view.is_located, view.corners)
    if view.measured is None or not all(map(operator.is_, view.measured[0], made_from)):
        view.measured = made_from, _measure(view)
    return view.measured[1]


def _measure(view: View) -> Measures:
    placement, count = view.placement, len(view.found)
    pairs, single = np.full((count, 2), np.nan), np.full(count, np.nan)
    if placement is None or not count:
        return Measures(pairs, pairs, single, pairs, single)
    centre_px = view.corners.mean(1)
    points = np.concatenate((centre_px[:, None], view.corners), axis=1).reshape(-1, 2)
    lonlat = placement.lonlat(points, CENTRE_ABOVE_M).reshape(-1, 5, 2)
    on_ground = oriented_from_corners(offsets_en_m(lonlat[:, :1], lonlat[:, 1:]) * (1, -1))
    size_m, lean_en = on_ground[:, 2:4], placement.lean_en(centre_px)
    if not view.is_located:
        return Measures(pairs, size_m, single, lean_en, single)
    centre = np.where(np.isfinite(size_m), lonlat[:, 0], np.nan)
    return Measures(centre, size_m, on_ground[:, 4], lean_en, placement.error_m(centre_px))


def grid_px(size_px: tuple[int, int], count: int) -> np.ndarray:
    """(count * count, 2) points from corner to corner, row by row."""
    return np.dstack(np.meshgrid(*(np.linspace(0, side, count) for side in size_px))).reshape(-1, 2)


def coarsest_gsd_m(view: View) -> float | None:
    """Metres to a pixel where the ground is farthest; None if some of the view is not ground."""
    if view.placement is None:
        return None
    px = (0.1 + 0.8 * grid_px((1, 1), 3)) * view.size_px
    sides_m = pixel_sides_m(view.placement, px)
    return float(sides_m.min(1).max()) if np.isfinite(sides_m).all() else None


def coverage(view: View, near_lon: float) -> shapely.Geometry:
    """The ground on which the view would show a car, in longitudes near `near_lon`."""
    placement = view.placement
    if placement is None or not view.is_located:
        return shapely.Polygon()
    if view.searched_px is not None:
        outline = shapely.segmentize(view.searched_px, 1000)
        return shapely.make_valid(
            shapely.transform(outline, lambda px: unwrapped(placement.lonlat(px), near_lon))
        )
    px = grid_px(view.size_px, 9)
    lonlat = unwrapped(placement.lonlat(px), near_lon)
    is_sharp = pixel_sides_m(placement, px).min(1) <= MAX_GSD_M
    if not is_sharp.all():
        return shapely.multipoints(lonlat[is_sharp]).convex_hull.buffer(0)
    grid = lonlat.reshape(9, 9, 2)
    ring = np.vstack((grid[0, :-1], grid[:-1, -1], grid[-1, :0:-1], grid[:0:-1, 0]))
    return shapely.make_valid(shapely.Polygon(ring))
