"""Search rasters window by window, so that memory does not grow with their size."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes

from skytally.boxes.detections import Detections
from skytally.boxes.oriented import oriented_from_corners
from skytally.boxes.overlap import touching_pairs, upright_iou
from skytally.boxes.suppression import leaders
from skytally.detection.scales import MAX_GSD_M
from skytally.detection.tiles import GRID_PX, Tile, plan_tiles
from skytally.errors import InputError
from skytally.geo.placement import pixel_sides_m
from skytally.jobs.parallel import map_images
from skytally.jobs.searching import Searcher, crops_of
from skytally.outputs.mosaic import BACKGROUND, MAX_SIDE_PX
from skytally.outputs.pictures import encode_jpeg, shrink
from skytally.sources.rasters import Box, Raster
from skytally.survey.views import Patch, View, grid_px

# Sizes here are in the searched pixels, which are square on the ground.
CORE_PX, STRIP_PIXELS = 2816, 36_000_000
MARGIN_M, MARGIN_PX = 10.0, (64, 256)
_SEAM_SLACK_PX, _MASK_STEP_PX = 8, 8
NO_CRS = "the raster has no usable CRS, so nothing is placed on the map; give --crs"
NO_PLACE = "the raster is not georeferenced, so nothing is placed on the map"
TOO_COARSE = (
    f"its pixels are over {MAX_GSD_M} m wide, too coarse to show a car, so it was not searched"
)


class _Part(NamedTuple):
    found: Detections
    corners: np.ndarray
    crops: list[bytes]
    patch: Patch
    searched_px: shapely.Geometry


def _outline(raster: Raster, box: Sequence[float]) -> shapely.Geometry:
    if raster.placement is None:
        return shapely.Polygon()
    px = box[:2] + grid_px((1, 1), 5) * np.subtract(box[2:], box[:2])
    lonlat = raster.placement.lonlat(px)
    return shapely.multipoints(lonlat[np.isfinite(lonlat[:, 0])]).convex_hull


def _outline_of_imagery(rgb: np.ndarray, valid: np.ndarray, to_px: Affine) -> shapely.Geometry:
    """Also leaves out a white or black border that the raster does not mark as empty."""
    sample = cv2.cvtColor(rgb[::_MASK_STEP_PX, ::_MASK_STEP_PX], cv2.COLOR_RGB2GRAY)
    is_blank = cv2.morphologyEx(
        ((sample < 2) | (sample > 253)).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5))
    )
    part = cv2.connectedComponents(np.pad(is_blank, 1, constant_values=1))[1]
    mask = (valid[::_MASK_STEP_PX, ::_MASK_STEP_PX] & (part != part[0, 0])[1:-1, 1:-1]).view(
        np.uint8
    )
    outlines = shapes(mask, mask, transform=to_px @ Affine.scale(_MASK_STEP_PX))
    return shapely.union_all([shapely.geometry.shape(outline) for outline, _ in outlines])


class _Grid:
    """One raster, as it is searched."""

    def __init__(self, raster: Raster, searcher: Searcher) -> None:
        self.raster, size_px = raster, raster.size_px
        placement = raster.placement or searcher.ruler(size_px)
        notes = [] if raster.placement else [NO_PLACE if raster.transform.is_identity else NO_CRS]
        self.view = View(raster.name, size_px, placement, bool(raster.placement), notes)
        sides_m = pixel_sides_m(placement, np.array([size_px]) / 2)[0] if placement else np.ones(2)
        gsd_m = float(np.sqrt(sides_m.prod()))
        self.view.shrink = searcher.shrink(gsd_m if placement else None)
        self.gsd_m = gsd_m * self.view.shrink if placement else None
        is_square = abs(sides_m[0] / sides_m[1] - 1) < 0.03
        self.step_px = self.view.shrink * (np.ones(2) if is_square else gsd_m / sides_m)
        self.size_px = np.maximum(np.round(size_px / self.step_px), 1).astype(int)
        margin_px = MARGIN_M / self.gsd_m if self.gsd_m else np.inf
        self.margin_px = GRID_PX * int(np.ceil(np.clip(margin_px, *MARGIN_PX) / GRID_PX))
        width, height = self.size_px.tolist()
        core_px = (CORE_PX, CORE_PX)
        if raster.is_striped:  # A strip is decoded whole, however little of it is wanted.
            core_px = (
                min(width, STRIP_PIXELS // 768),
                int(np.clip(STRIP_PIXELS // width, 768, CORE_PX)),
            )
        self.tiles = plan_tiles((width, height), core_px, self.margin_px)
        if placement and gsd_m > MAX_GSD_M and searcher.knows_sizes:
            self.tiles, self.view.is_located = [], False
            notes.append(TOO_COARSE)

    def box(self, window: Sequence[float]) -> Box:
        """A window in the raster's own pixels."""
        edges = np.round(np.multiply(window, np.tile(self.step_px, 2))).clip(
            0, self.raster.size_px * 2
        )
        left, top, right, bottom = edges.astype(int).tolist()
        return left, top, right, bottom


class RasterSearch:
    def __init__(
        self, rasters: Sequence[Raster], searcher: Searcher, area: shapely.Geometry | None
    ) -> None:
        self._searcher, self._area = searcher, area
        self._grids = [_Grid(raster, searcher) for raster in rasters]
        outlines = [
            _outline(g.raster, (0, 0, *g.raster.size_px)) if g.tiles else None for g in self._grids
        ]
        self._tree = shapely.STRtree(outlines)
        total_px = sum(float(grid.size_px.prod()) for grid in self._grids)
        self._patch_scale = min(1.0, 0.7 * MAX_SIDE_PX / max(total_px, 1) ** 0.5)

    def _with_neighbours(
        self, grid: _Grid, rgb: np.ndarray, tile: Tile, to_px: Affine
    ) -> tuple[np.ndarray, Affine]:
        """Widen a window at its raster's edge with the next raster, so that cars stay whole."""
        pad_px = np.where(np.isinf(tile.core), grid.margin_px, 0)
        size_px = (rgb.shape[1] + int(pad_px[::2].sum()), rgb.shape[0] + int(pad_px[1::2].sum()))
        wide_to_px = to_px @ Affine.translation(*-pad_px[:2])
        rows = self._tree.query(
            _outline(grid.raster, (*wide_to_px @ (0, 0), *wide_to_px @ size_px))
        )
        others = [self._grids[row].raster for row in sorted(rows) if self._grids[row] is not grid]
        if not others or not pad_px.any():
            return rgb, to_px
        left, top, right, bottom = pad_px.tolist()
        wide = cv2.copyMakeBorder(
            rgb, top, bottom, left, right, cv2.BORDER_CONSTANT, value=BACKGROUND
        )
        width, height = size_px
        sides = (
            (0, 0, left, height),
            (0, 0, width, top),
            (width - right, 0, right, height),
            (0, height - bottom, width, bottom),
        )
        for x, y, across, down in (side for side in sides if side[2] and side[3]):
            transform = grid.raster.transform @ wide_to_px @ Affine.translation(x, y)
            for other in others:
                try:
                    strip = other.read_onto(grid.raster.crs, transform, (across, down))
                except InputError:
                    continue  # Its own search reports it.
                np.copyto(wide[y : y + down, x : x + across], strip, where=strip.any(2)[..., None])
        return wide, wide_to_px

    def _search(self, grid: _Grid, tile: Tile) -> _Part | None:
        box, (left, top, right, bottom) = grid.box(tile.window), tile.window
        if (
            self._area
            and grid.view.is_located
            and not self._area.intersects(_outline(grid.raster, box))
        ):
            return None
        if (pixels := grid.raster.read(box, (right - left, bottom - top))) is None:
            return None
        rgb, valid = pixels
        to_px = Affine.translation(*box[:2]) @ Affine.scale(
            (box[2] - box[0]) / (right - left), (box[3] - box[1]) / (bottom - top)
        )
        searched = _outline_of_imagery(rgb, valid, to_px).intersection(shapely.box(*box))
        if searched.is_empty:
            return None
        if not valid.all():
            hidden = (~valid).view(np.uint8)
            cv2.copyTo(
                np.array([[BACKGROUND] * len(rgb[0])], np.uint8).repeat(len(rgb), 0), hidden, rgb
            )
        small = shrink(rgb, max(16, round(max(rgb.shape) * self._patch_scale)))
        rgb, to_px = self._with_neighbours(grid, rgb, tile, to_px)
        if rgb.shape[:2] == valid.shape:
            x, y, across, down = cv2.boundingRect(valid.view(np.uint8))
            rgb = rgb[y - y % GRID_PX : y + down, x - x % GRID_PX : x + across]
            to_px @= Affine.translation(x - x % GRID_PX, y - y % GRID_PX)

        found = self._searcher.find(rgb, grid.gsd_m)
        scale, shift = np.array([to_px.a, to_px.e]), np.array([to_px.c, to_px.f])
        centre_px = found.oriented[:, :2] * scale + shift
        slack_px = _SEAM_SLACK_PX * scale.max()
        is_own = tile.holds(centre_px / grid.step_px, _SEAM_SLACK_PX)
        found = found[is_own & shapely.dwithin(searched, shapely.points(centre_px), slack_px)]
        corners = found.corners * scale + shift
        xyxy = found.xyxy * np.tile(scale, 2) + np.tile(shift, 2)
        own = Detections(xyxy, oriented_from_corners(corners), found.score, found.class_name)
        return _Part(own, corners, crops_of(rgb, found), Patch(encode_jpeg(small), box), searched)

    def search(self, advance: Callable[[float, str], None]) -> list[View | InputError]:
        """`advance` is told the share of one raster that has just been done."""
        tasks = [(grid, tile) for grid in self._grids for tile in grid.tiles]
        parts: dict[_Grid, list[_Part]] = {grid: [] for grid in self._grids}
        faults: dict[_Grid, InputError] = {}

        def pixels(task: tuple[_Grid, Tile]) -> int:
            left, top, right, bottom = task[1].window
            return 2 * (right - left) * (bottom - top)  # The mask and GDAL's cache come on top.

        threads = self._searcher.detector.threads
        outcomes = map_images(
            lambda t: None if t[0] in faults else self._search(*t), tasks, pixels, threads
        )
        for (grid, _), outcome in zip(tasks, outcomes, strict=True):
            if isinstance(outcome, InputError):
                faults.setdefault(grid, outcome)
            elif outcome:
                parts[grid].append(outcome)
            advance(1 / len(grid.tiles), grid.view.name)
        return [faults.get(grid) or _joined(grid.view, parts[grid]) for grid in self._grids]


def _joined(view: View, parts: list[_Part]) -> View:
    found = Detections.concatenate(part.found for part in parts)
    order = np.argsort(-found.score, kind="stable")
    crops = [crop for part in parts for crop in part.crops]
    view.found, view.crops = found[order], [crops[row] for row in order]
    view.corners = np.vstack([view.corners, *(part.corners for part in parts)])[order]
    view.patches = [part.patch for part in parts]
    view.searched_px = shapely.union_all([shapely.Polygon(), *(part.searched_px for part in parts)])
    # Both windows report a vehicle that stands on their seam.
    window = np.repeat(np.arange(len(parts)), [len(part.found) for part in parts])[order]
    first, second = touching_pairs(view.found.xyxy)
    is_twin = (window[first] != window[second]) & (
        upright_iou(*view.found.xyxy[[first, second]]) > 0.55
    )
    view.keep(leaders(len(order), first[is_twin], second[is_twin]) == np.arange(len(order)))
    return view
