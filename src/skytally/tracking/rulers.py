"""From a scene's pixels to metres, and to the map, by whatever the user or the drone supplies."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
import scipy

from skytally.errors import SkytallyError
from skytally.geo.earth import moved, offsets_en_m
from skytally.geo.homography import mapped

# Over a long flight, the frames' own chain strays from GPS or the map. Slower strays are taken out.
_DRIFT_SURVEYS = 31
_MAX_CONTROL_MISS = 0.03
_POINTS = np.array([(x, y) for x in (0.2, 0.5, 0.8) for y in (0.35, 0.6, 0.85)])


class Survey(NamedTuple):
    """What is known of one frame's ground."""

    time_s: float
    scene_px: np.ndarray  # (N, 2)
    metres: np.ndarray  # east and south of `origin`; or, without one, along any square axes
    origin: np.ndarray | None


def survey_of(
    time_s: float,
    size_px: tuple[int, int],
    ground_from_frame: np.ndarray,
    metres_from_frame: np.ndarray,
    origin: np.ndarray | None = None,
) -> Survey:
    px = _POINTS * size_px
    return Survey(time_s, mapped(ground_from_frame, px), mapped(metres_from_frame, px), origin)


@dataclass(frozen=True, eq=False)
class Ruler:
    source: str
    metres_from_scene: np.ndarray
    origin: np.ndarray | None = None  # where the metres are east and south of a known place
    drift: np.ndarray = field(default_factory=lambda: np.zeros((1, 3)))  # seconds, east, south

    def metres(self, scene_px: np.ndarray) -> np.ndarray:
        """NaN beyond the horizon."""
        depth = scene_px @ self.metres_from_scene[2, :2] + self.metres_from_scene[2, 2]
        return np.where(depth[:, None] > 0, mapped(self.metres_from_scene, scene_px), np.nan)

    def _drift_m(self, times_s: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(times_s, self.drift[:, 0], m) for m in self.drift.T[1:]])

    def lonlat(self, scene_px: np.ndarray, times_s: np.ndarray) -> np.ndarray:
        if self.origin is None:
            return np.full((len(scene_px), 2), np.nan)
        return moved(self.origin, (self.metres(scene_px) + self._drift_m(times_s)) * (1, -1))

    def scene_px(self, lonlat: np.ndarray) -> np.ndarray:
        assert self.origin is not None
        metres = offsets_en_m(self.origin, lonlat) * (1, -1)
        return mapped(np.linalg.inv(self.metres_from_scene), metres)


def _size_m(points: np.ndarray) -> float:
    return float(np.linalg.det(np.cov(points.T)) ** 0.25)


def _homography(scene_px: np.ndarray, metres: np.ndarray) -> np.ndarray | None:
    fit = cv2.findHomography(scene_px, metres)[0]
    return None if fit is None else fit / (fit[2] @ (*scene_px.mean(0), 1))


def from_surveys(source: str, surveys: Sequence[Survey]) -> Ruler | None:
    """One frame's errors in height and heading fade among the rest."""
    placed = [one for one in surveys if one.origin is not None]
    origin = placed[0].origin if placed else None
    used = placed or surveys[:1]
    metres = [
        one.metres
        + (
            offsets_en_m(origin, one.origin) * (1, -1)
            if origin is not None and one.origin is not None
            else 0
        )
        for one in used
    ]
    fit = (
        _homography(np.vstack([one.scene_px for one in used]), np.vstack(metres)) if used else None
    )
    if fit is None:
        return None
    zoom = np.median([_size_m(one.metres) / _size_m(mapped(fit, one.scene_px)) for one in surveys])
    east, south = (1 - zoom) * np.vstack(metres).mean(0)
    fit = np.array([[zoom, 0, east], [0, zoom, south], [0, 0, 1]]) @ fit
    strays_m = [
        (own - mapped(fit, one.scene_px)).mean(0) for one, own in zip(used, metres, strict=True)
    ]
    slow_m = scipy.ndimage.uniform_filter1d(strays_m, min(_DRIFT_SURVEYS, len(used)), axis=0)
    return Ruler(source, fit, origin, np.column_stack(([one.time_s for one in used], slow_m)))


def from_control_points(points: np.ndarray) -> Ruler:
    """Rows of x, y, longitude and latitude, on level ground."""
    if len(points) < 4 or not (np.abs(points[:, 2:]) <= (180, 90)).all():
        raise SkytallyError("give four or more control points, each as X,Y,LON,LAT")
    origin, px = points[0, 2:], points[:, :2]
    metres = offsets_en_m(origin, points[:, 2:]) * (1, -1)
    is_spread = all(_size_m(one) > 0.08 * np.ptp(one, axis=0).max() for one in (px, metres))
    fit = _homography(px, metres) if is_spread else None
    if fit is None or np.linalg.det(fit) <= 0 or not np.isfinite(Ruler("", fit).metres(px)).all():
        raise SkytallyError(
            "the control points lie in a line, or give a mirrored or folded picture;"
            " check their order, and that the longitude comes first"
        )
    miss_m = np.hypot(*(mapped(fit, px) - metres).T).max()
    if miss_m > max(1.0, _MAX_CONTROL_MISS * np.ptp(metres, axis=0).max()):
        raise SkytallyError(f"the control points disagree by up to {miss_m:.1f} m; check each one")
    return Ruler("control points", fit, origin)
