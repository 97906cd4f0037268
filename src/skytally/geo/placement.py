"""A frame's placement: the mapping between its pixels and the ground, whatever gave it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from affine import Affine
from pyproj import Transformer

from skytally.geo.earth import moved, offsets_en_m
from skytally.geo.ground import Ground, falling
from skytally.geo.lens import Lens

RADIUS_95_PER_SIGMA = 2.45
# What a whole flight shares on each axis, and so also a mosaic made without ground control.
GPS_BIAS_SIGMA_M = 1.5


class Placement(Protocol):
    """Pixels are (N, 2) edges in the frame as shown. A row without an answer is NaN."""

    def lonlat(self, px: np.ndarray, above_m: float = 0.0) -> np.ndarray:
        """Where things seen at these pixels stand, if they are `above_m` off the ground."""

    def pixels(self, lonlat: np.ndarray) -> np.ndarray: ...

    def lean_en(self, px: np.ndarray) -> np.ndarray:
        """How far the view at each pixel moves east and north as it falls one metre."""

    def error_m(self, px: np.ndarray) -> np.ndarray:
        """The radius that holds the truth 95 times in 100."""


def pixel_sides_m(placement: Placement, px: np.ndarray) -> np.ndarray:
    """(N, 2) lengths on the ground of one pixel's step to the right, and down."""
    steps = (px[:, None] + [[0, 0], [1, 0], [0, 1]]).reshape(-1, 2)
    lonlat = placement.lonlat(steps).reshape(-1, 3, 2)
    return np.linalg.norm(offsets_en_m(lonlat[:, :1], lonlat[:, 1:]), axis=2)


@dataclass(frozen=True)
class Doubt:
    """Standard deviations of a camera's pose."""

    shared_m: float  # on each axis, common to the whole flight
    own_m: float  # on each axis
    yaw_deg: float
    tilt_deg: float
    height_m: float


@dataclass(frozen=True, eq=False)
class CameraPlacement:
    lens: Lens
    camera_lonlat: np.ndarray
    enu_from_camera: np.ndarray
    ground: Ground
    doubt: Doubt

    def rays_enu(self, px: np.ndarray) -> np.ndarray:
        return self.lens.rays(px) @ self.enu_from_camera.T

    def lonlat(self, px: np.ndarray, above_m: float = 0.0) -> np.ndarray:
        return moved(self.camera_lonlat, self.ground.meet(self.rays_enu(px), above_m)[:, :2])

    def pixels(self, lonlat: np.ndarray) -> np.ndarray:
        en_m = offsets_en_m(self.camera_lonlat, lonlat)
        rays = falling(np.column_stack((en_m, self.ground.up_m(en_m))))
        return self.lens.pixels(rays @ self.enu_from_camera)

    def lean_en(self, px: np.ndarray) -> np.ndarray:
        return falling(self.rays_enu(px))[:, :2]

    def error_m(self, px: np.ndarray) -> np.ndarray:
        points, doubt = self.ground.meet(self.rays_enu(px), 0.0), self.doubt
        out_m, fall_m = np.linalg.norm(points[:, :2], axis=1), -points[:, 2]
        range_m, tilt_rad = np.hypot(out_m, fall_m), np.radians(doubt.tilt_deg)
        radial = (tilt_rad * range_m**2 / fall_m) ** 2 + (doubt.height_m * out_m / fall_m) ** 2
        sideways = (tilt_rad * range_m) ** 2 + (np.radians(doubt.yaw_deg) * out_m) ** 2
        # These weights give an ellipse's 95% radius to within 4%, from a circle to a line.
        spread = 0.65 * np.maximum(radial, sideways) + 0.35 * np.minimum(radial, sideways)
        return RADIUS_95_PER_SIGMA * np.sqrt(doubt.shared_m**2 + doubt.own_m**2 + spread)


def _mapped(affine: Affine, xy: np.ndarray) -> np.ndarray:
    return xy @ [[affine.a, affine.d], [affine.b, affine.e]] + (affine.c, affine.f)


@dataclass(frozen=True, eq=False)
class RasterPlacement:
    crs_from_pixel: Affine
    lonlat_from_crs: Transformer
    misfit_m: float = 0.0  # of its control points, where the transform was fitted to those

    def lonlat(self, px: np.ndarray, above_m: float = 0.0) -> np.ndarray:
        x, y = _mapped(self.crs_from_pixel, px).T.tolist()
        lonlat = np.column_stack(self.lonlat_from_crs.transform(x, y))
        return np.where(np.abs(lonlat[:, 1:]) <= 90, lonlat, np.nan)

    def pixels(self, lonlat: np.ndarray) -> np.ndarray:
        lon, lat = lonlat.T.tolist()
        xy = np.column_stack(self.lonlat_from_crs.transform(lon, lat, direction="INVERSE"))
        return _mapped(~self.crs_from_pixel, np.where(np.isfinite(xy), xy, np.nan))

    def lean_en(self, px: np.ndarray) -> np.ndarray:
        return np.zeros_like(px, float)

    def error_m(self, px: np.ndarray) -> np.ndarray:
        return np.full(
            len(px), RADIUS_95_PER_SIGMA * np.hypot(GPS_BIAS_SIGMA_M, 0.3) + self.misfit_m
        )
