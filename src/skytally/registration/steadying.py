"""Follow a video's camera: lay each frame on the first, by way of key frames that do not drift.

A scene is a stretch of ground that frames can be tied to. Its coordinates are the pixels of the
first frame that showed it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from skytally.geo.homography import mapped
from skytally.registration.features import Features, find_features, match_features

SIDE_PX, CORNER_COUNT, MIN_AGREEING, MIN_AGREEING_SHARE = 640, 260, 14, 0.3
# A key frame serves while it shows this much of the frame, at a like scale.
MIN_OVERLAP, MAX_SCALE_RATIO = 0.6, 1.35
# One that has lost this much of its first agreement, as the light changed, is rested.
WORN_SHARE, REST_S = 0.6, 15.0
MAX_KEYS, KEYS_SEARCHED_WHEN_LOST = 80, 10
# Past this ratio of scales, within a frame or to the first, a scene's plane is no longer useful.
MAX_STRETCH = 12.0
_TOLERANCE_PX, _WINDOW_PX, _BLANK_LEVELS = 0.9, 17, 0.5
_SHAPE_STIFFNESS = 0.1
_GRID = np.indices((7, 7)).reshape(2, -1).T / 6


class Picture:
    """A frame made small and even in contrast, with its vehicles and their shadows masked out."""

    def __init__(self, rgb: np.ndarray, size_px: tuple[int, int], vehicles: np.ndarray) -> None:
        """`vehicles` are (N, 4, 2) corners in the whole frame's pixels, which has `size_px`."""
        scale = min(1.0, SIDE_PX / max(size_px))
        self.size_px = tuple(max(1, round(side * scale)) for side in size_px)
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(grey, self.size_px, interpolation=cv2.INTER_AREA)
        detail = cv2.subtract(grey, cv2.blur(grey, (25, 25)), dtype=cv2.CV_16S)
        contrast = cv2.norm(detail, cv2.NORM_L1) / detail.size
        self.is_blank = contrast < _BLANK_LEVELS or min(self.size_px) < 2 * _WINDOW_PX
        self.grey = cv2.addWeighted(detail, 14 / max(contrast, 2), detail, 0, 128, dtype=cv2.CV_8U)
        x, y = np.divide(size_px, self.size_px)
        self.frame_from_own = np.array([[x, 0, x / 2], [0, y, y / 2], [0, 0, 1]])
        self.is_ground = np.ones_like(grey)
        middle = vehicles.mean(1, keepdims=True)
        for corners in ((middle + (vehicles - middle) * 1.2) * scale).astype(np.int32):
            cv2.fillConvexPoly(self.is_ground, corners, 0)
        reach = np.ones((_WINDOW_PX // 2 * 2 - 5,) * 2, np.uint8)
        self.is_ground = cv2.erode(self.is_ground, reach, borderValue=(0,))

    @cached_property
    def corners(self) -> np.ndarray:
        spacing_px = 0.55 * (self.grey.size / CORNER_COUNT) ** 0.5
        found = cv2.goodFeaturesToTrack(
            self.grey, CORNER_COUNT, 0.001, spacing_px, mask=self.is_ground, blockSize=7
        )
        return np.zeros((0, 2), np.float32) if found is None else found[:, 0]

    @cached_property
    def features(self) -> Features:
        return find_features(self.grey, 1.0)

    def shows_ground(self, points: np.ndarray) -> np.ndarray:
        x, y = np.nan_to_num(points).clip(0, np.subtract(self.size_px, 1)).astype(int).T
        return self.is_ground[y, x] > 0


class Laid(NamedTuple):
    scene: int
    ground_from_frame: np.ndarray
    is_key: bool


@dataclass(eq=False)
class _Key:
    picture: Picture
    scene: int
    ground_from_own: np.ndarray
    best_share: float = 0.0
    rests_until_s: float = -np.inf


def _fitted(points: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A homography that departs from a turn, a zoom and a shift only as the points insist."""
    to_unit = np.array([[1, 0, -SIDE_PX / 2], [0, 1, -SIDE_PX / 4], [0, 0, SIDE_PX / 2]])
    (x, y), (u, v) = mapped(to_unit, points).T, mapped(to_unit, wanted).T
    one, zero = np.ones_like(x), np.zeros_like(x)
    slope = np.vstack((
        np.column_stack((x, -y, one, zero, x, y, -x * u, -y * u)),
        np.column_stack((y, x, zero, one, -y, x, -x * v, -y * v)),
        _SHAPE_STIFFNESS * np.eye(8)[4:],
    ))  # fmt: skip
    a, b, right, down, e, f, g, h = np.linalg.lstsq(slope, np.hstack((u, v, np.zeros(4))))[0]
    return (
        np.linalg.inv(to_unit) @ [[a + e, f - b, right], [f + b, a - e, down], [g, h, 1]] @ to_unit
    )


def _refined(key: _Key, picture: Picture, guess: np.ndarray) -> tuple[np.ndarray, float] | None:
    """The ground from the picture's pixels, and the share of the key's corners that agree."""
    key_from_own = np.linalg.inv(key.ground_from_own) @ guess
    own_from_key, corners = np.linalg.inv(key_from_own), key.picture.corners
    corners = corners[picture.shows_ground(mapped(own_from_key, corners))]
    if len(corners) < MIN_AGREEING:
        return None
    # Laid on the key frame first, so that what is left to find is a small shift of each corner.
    laid = cv2.warpPerspective(picture.grey, key_from_own, key.picture.size_px, borderValue=(128,))
    moved, is_found, _ = cv2.calcOpticalFlowPyrLK(
        key.picture.grey,
        laid,
        corners,
        None,
        winSize=(_WINDOW_PX, _WINDOW_PX),
        maxLevel=2,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02),
    )
    rows, needed = np.flatnonzero(is_found), max(MIN_AGREEING, MIN_AGREEING_SHARE * len(corners))
    if len(rows) < needed:
        return None
    wanted, points = corners[rows], mapped(own_from_key, moved[rows])
    rough, agrees = cv2.findHomography(points, wanted, cv2.RANSAC, _TOLERANCE_PX, maxIters=300)
    if rough is None or len(rows := np.flatnonzero(agrees)) < needed:
        return None
    return key.ground_from_own @ _fitted(points[rows], wanted[rows]), len(rows) / len(corners)


def _local_scales(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """NaN beyond the horizon."""
    areas = np.linalg.det(homography) / (points @ homography[2, :2] + homography[2, 2]) ** 3
    return np.sqrt(np.where(areas > 0, areas, np.nan))


class Steadier:
    def __init__(self) -> None:
        self._keys: list[_Key] = []
        self._scene_count, self._used = 0, list[_Key]()
        self._past: list[tuple[float, np.ndarray]] = []  # the last two times and homographies

    def lay(self, picture: Picture, time_s: float) -> Laid | None:
        """None for a blank frame. One that no key frame shows starts a new scene."""
        if picture.is_blank:
            return None
        found = self._followed(picture, time_s) if self._keys else None
        found = found or self._searched(picture)
        if found and not self._is_stretched(found[1], picture):
            key, ground_from_own, is_key = found
            scene, self._used = key.scene, [key]
            if is_key:
                ground_from_own = self._unbent(ground_from_own, picture, scene)
        elif len(picture.corners) < MIN_AGREEING:
            return None
        else:
            scene, ground_from_own, is_key = self._scene_count, picture.frame_from_own, True
            self._scene_count, self._past = self._scene_count + 1, []
        if is_key:
            self._used = [_Key(picture, scene, ground_from_own)]
            self._keys += self._used
            del self._keys[MAX_KEYS // 4 : len(self._keys) - 3 * MAX_KEYS // 4]
        self._past = [*self._past[-1:], (time_s, ground_from_own)]
        ground_from_frame = ground_from_own @ np.linalg.inv(picture.frame_from_own)
        return Laid(scene, ground_from_frame / ground_from_frame[2, 2], is_key)

    def _guess(self, time_s: float) -> np.ndarray:
        (before_s, before), (last_s, last) = self._past[0], self._past[-1]
        if last_s == before_s or time_s - last_s > 2.5 * (last_s - before_s):
            return last
        step = np.linalg.inv(before) @ last
        share = (time_s - last_s) / (last_s - before_s)
        return last @ (np.eye(3) + share * (step / step[2, 2] - np.eye(3)))

    def _serves(self, key: _Key, picture: Picture, ground_from_own: np.ndarray) -> bool:
        key_from_own, points = (
            np.linalg.inv(key.ground_from_own) @ ground_from_own,
            _GRID * picture.size_px,
        )
        there = mapped(key_from_own, 0.1 * points.mean(0) + 0.9 * points)
        overlap = ((there > 0) & (there < key.picture.size_px)).all(1).mean()
        ratio = _local_scales(key_from_own, points.mean(0))
        return bool(overlap >= MIN_OVERLAP and 1 / MAX_SCALE_RATIO < ratio < MAX_SCALE_RATIO)

    def _followed(self, picture: Picture, time_s: float) -> tuple[_Key, np.ndarray, bool] | None:
        """The oldest key frame that serves, since each newer one adds its own small error."""
        guess, (used,) = self._guess(time_s), self._used
        awake = (k for k in self._keys if k.scene == used.scene and k.rests_until_s < time_s)
        for key in (key for key in awake if self._serves(key, picture, guess)):
            fit = _refined(key, picture, guess)
            key.best_share = max(key.best_share, fit[1] if fit else 0.0)
            if fit and fit[1] >= WORN_SHARE * key.best_share:
                return key, fit[0], False
            if key is used:  # Perhaps only the guess was poor.
                fit = _refined(key, picture, fit[0] if fit else self._past[-1][1])
                if fit is None or fit[1] >= WORN_SHARE * key.best_share:
                    return fit and (key, fit[0], False)
            key.rests_until_s = time_s + REST_S
        fit = _refined(used, picture, guess)
        return fit and (used, fit[0], True)

    def _searched(self, picture: Picture) -> tuple[_Key, np.ndarray, bool] | None:
        """With no guess: after a jolt, a pause or a cut."""
        newest = self._keys[:-KEYS_SEARCHED_WHEN_LOST:-1]
        for key in dict.fromkeys([*self._used, *self._keys[:1], *newest]):
            rows = match_features(picture.features, key.picture.features)
            if len(rows) < MIN_AGREEING // 2:
                continue
            pairs = picture.features.px[rows[:, 0]], key.picture.features.px[rows[:, 1]]
            move, agrees = cv2.estimateAffinePartial2D(*pairs, ransacReprojThreshold=6)
            if (
                move is None
                or agrees.sum() < MIN_AGREEING // 2
                or not 0.3 < np.hypot(*move[:, 0]) < 3
            ):
                continue
            fit = _refined(key, picture, key.ground_from_own @ np.vstack((move, (0, 0, 1))))
            if fit := fit and _refined(key, picture, fit[0]):
                self._past = []
                is_awake = key.rests_until_s < 0 and self._serves(key, picture, fit[0])
                return key, fit[0], not is_awake
        return None

    def _is_stretched(self, ground_from_own: np.ndarray, picture: Picture) -> bool:
        scales = (
            _local_scales(ground_from_own, _GRID * picture.size_px) / picture.frame_from_own[0, 0]
        )
        return not (np.abs(np.log(scales)) < np.log(MAX_STRETCH)).all()

    def _unbent(self, ground_from_own: np.ndarray, picture: Picture, scene: int) -> np.ndarray:
        """Along a flight, slight tilts would add up from key to key, and bend the whole plane."""
        points = _GRID * picture.size_px
        ground = mapped(ground_from_own, points)
        first = next(key for key in self._keys if key.scene == scene)
        first_px = mapped(np.linalg.inv(first.ground_from_own), ground.mean(0)[None])
        if (np.abs(first_px / first.picture.size_px - 0.5) < 1).all():
            return ground_from_own
        move = cv2.estimateAffinePartial2D(points, ground - ground[0], ransacReprojThreshold=1e6)[0]
        level = np.vstack((move, (0, 0, 1))) + np.outer((*ground[0], 0), (0, 0, 1))
        bend = np.abs(mapped(level, points) - ground).max() / np.ptp(ground, axis=0).max()
        return level if bend < 0.006 else ground_from_own
