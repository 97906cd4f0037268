"""What a tracked recording holds: enough to count again, by other lines or another scale."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import compress
from typing import Any

import numpy as np

from skytally.errors import InputError
from skytally.geo.homography import mapped
from skytally.tracking.gates import Gate
from skytally.tracking.rulers import Ruler
from skytally.tracking.tracks import Track

SAMPLE = np.dtype([
    ("time_s", "f8"), ("scene", "i4"), ("take", "i4"), ("size_px", "i4", 2),
    ("ground_from_frame", "f8", (3, 3)),
])  # fmt: skip
_OVERLAY_LENGTH_SHARE = 0.65
FRAME = np.dtype([("number", "i8"), ("time_s", "f8")])


@dataclass(eq=False)
class Traffic:
    frames: np.ndarray  # every frame from the start to the end
    samples: np.ndarray  # those that were searched and laid on the ground
    tracks: list[Track]
    class_names: list[str]
    sources: list[str]
    failed: list[InputError]
    clock: datetime | None  # at time 0
    is_timed: bool  # If not, times only put the frames in order.
    gaps: list[tuple[float, float]]  # seconds from and to, with no frames or nothing in them
    backdrops: dict[int, bytes]  # some samples' JPEGs
    rulers: dict[int, Ruler] = field(default_factory=dict)  # by scene
    gates: list[Gate] = field(default_factory=list)  # in scene 0
    notes: list[tuple[str, str]] = field(default_factory=list)  # text and source
    settings: dict[str, Any] = field(default_factory=dict)

    def times_s(self, track: Track) -> np.ndarray:
        return self.samples["time_s"][track.samples]

    def scene_of(self, track: Track) -> int:
        return int(self.samples["scene"][track.first_sample])

    def metres(self, track: Track) -> np.ndarray:
        ruler = self.rulers.get(self.scene_of(track))
        return ruler.metres(track.xy.astype(float)) if ruler else np.full(track.xy.shape, np.nan)

    def lonlat(self, track: Track) -> np.ndarray:
        ruler, xy = self.rulers.get(self.scene_of(track)), track.xy.astype(float)
        return ruler.lonlat(xy, self.times_s(track)) if ruler else np.full(xy.shape, np.nan)

    def speeds_kmh(self, track: Track) -> np.ndarray:
        if not self.is_timed or len(track.xy) < 2:
            return np.full(len(track.xy), np.nan)
        return 3.6 * np.hypot(*np.gradient(self.metres(track), self.times_s(track), axis=0).T)

    def centres_px(self, track: Track) -> np.ndarray:
        """In each sample's own frame."""
        frame_from_ground = np.linalg.inv(self.samples["ground_from_frame"][track.samples])
        points = (frame_from_ground[:, :, :2] @ track.xy[..., None])[..., 0] + frame_from_ground[
            :, :, 2
        ]
        return points[:, :2] / np.where(points[:, 2:] > 0, points[:, 2:], np.nan)

    def drop_overlays(self) -> None:
        """Burnt-in writing stays put in the picture as the ground goes by. So, less exactly, does
        a vehicle that the drone follows; but that one is as large as the others."""
        if not self.tracks:
            return
        length, on_ground, in_picture = np.transpose([
            (
                track.length,
                np.hypot(*np.ptp(track.xy, axis=0)) / track.length,
                np.hypot(*np.ptp(np.percentile(self.centres_px(track), (10, 90), axis=0), axis=0))
                / track.box_px.max(),
            )
            for track in self.tracks
        ])  # fmt: skip
        usual = np.median(length[in_picture > 1]) if (in_picture > 1).any() else 0
        is_fixed = in_picture < np.where(length < _OVERLAY_LENGTH_SHARE * usual, 0.6, 0.12)
        kept = compress(self.tracks, ~(is_fixed & (on_ground > 2 * in_picture + 0.5)))
        self.tracks = [replace(track, id=number) for number, track in enumerate(kept, 1)]

    def join_first_scene(self, first_from_scene: Mapping[int, np.ndarray]) -> None:
        """Move later scenes that proved to show the first one's ground into its coordinates."""
        for row, track in enumerate(self.tracks):
            if (homography := first_from_scene.get(self.scene_of(track))) is not None:
                along = track.xy[len(track.xy) // 2] + np.array([[0, 0], [track.length, 0]])
                length = float(np.linalg.norm(np.subtract(*mapped(homography, along))))
                xy = mapped(homography, track.xy).astype(np.float32)
                self.tracks[row] = replace(track, xy=xy, length=length)
        for scene, homography in first_from_scene.items():
            is_own = self.samples["scene"] == scene
            moved = homography @ self.samples["ground_from_frame"][is_own]
            self.samples["ground_from_frame"][is_own] = moved / np.abs(moved[:, 2:, 2:])
            self.samples["scene"][is_own] = 0

    def outline(self, sample: int) -> np.ndarray:
        """(4, 2) corners of a sample's frame, in its scene."""
        one = self.samples[sample]
        return mapped(
            one["ground_from_frame"], one["size_px"] * np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
        )
