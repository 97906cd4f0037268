"""Video files, a folder of frames or a live stream, as one run of frames on one clock."""

import math
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from skytally.errors import InputError, SkytallyError
from skytally.sources.clocks import start_clock
from skytally.sources.inputs import Input
from skytally.sources.opening import Photo, open_photo
from skytally.sources.video import VideoFile, is_stream, is_video, stream_frames

# Files' clocks count whole seconds, so a shorter pause between two cannot be told from none.
MIN_FILE_GAP_S = 2.0
MIN_REPORTED_GAP_S = 0.5
EVERY_FRAME_HZ = 1e6
STREAM_PATIENCE_S = 20.0
# What the tracker assumes of frames that have no times. No time or speed is reported from it.
ASSUMED_FPS = 8.0


class Part(NamedTuple):
    source: Input
    video: VideoFile | None  # None for a photo or a stream


class Moment(NamedTuple):
    number: int  # through the whole recording
    time_s: float
    part: Part
    own_number: int  # within its file
    own_time_s: float
    size_px: tuple[int, int]
    read: Callable[[float], np.ndarray] | None  # RGB, shrunk so many times; None if not sampled


def _shrunk(pixels: np.ndarray, shrink: float) -> np.ndarray:
    while shrink >= 2:
        half_px, shrink = (pixels.shape[1] // 2, len(pixels) // 2), shrink / 2
        pixels = cv2.resize(pixels, half_px, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, None, fx=1 / shrink, fy=1 / shrink) if shrink < 1 else pixels


def _from_bgr(bgr: np.ndarray, shrink: float) -> np.ndarray:
    return cv2.cvtColor(_shrunk(bgr, shrink), cv2.COLOR_BGR2RGB)


def _by_number(source: Input) -> list[str | int]:
    """So that frame 10 follows frame 9."""
    return [int(p) if n % 2 else p for n, p in enumerate(re.split(r"(\d{1,30})", source.name))]


@dataclass
class Recording:
    """What cannot be read is added to `failed`, and the rest goes on."""

    sources: Sequence[Input]
    failed: list[InputError]
    start_s: float = 0.0
    end_s: float = math.inf
    fps: float | None = None  # for frames that are photos
    clock: datetime | None = None  # at time 0
    gaps: list[tuple[float, float]] = field(default_factory=list)  # from, to
    is_timed: bool = True
    done_share: float = 0.0

    def __post_init__(self) -> None:
        self.is_live = any(map(is_stream, self.sources))
        if self.is_live and len(self.sources) > 1:
            raise SkytallyError("a stream must be the only input")
        # Stills that a drone saved beside its videos are no part of them.
        self.sources = [one for one in self.sources if is_video(one)] or self.sources
        names = [source.name for source in self.sources]
        if names == sorted(names) or not all(map(is_video, self.sources)):  # as a folder lists them
            self.sources = sorted(self.sources, key=_by_number)
        self._slot = -math.inf

    def moments(self, rate_hz: float, scratch: Path) -> Generator[Moment, None, None]:
        """Every frame from `start_s` to `end_s`, of which about `rate_hz` a second can be read."""
        self._rate_hz, self._slot, self.gaps = rate_hz, -math.inf, []
        last_s, usual_step_s = math.nan, math.inf
        kind = self._files if all(map(is_video, self.sources)) else partial(self._photos, scratch)
        for moment in self._stream() if self.is_live else kind():
            if moment.time_s > self.end_s:
                return
            if moment.time_s >= self.start_s:
                step_s = moment.time_s - last_s
                if step_s > max(MIN_REPORTED_GAP_S, 2.5 * usual_step_s):
                    self.gaps.append((last_s + usual_step_s, moment.time_s))
                elif step_s > 0:
                    usual_step_s = step_s
                last_s = moment.time_s
                yield moment

    def _is_sampled(self, time_s: float) -> bool:
        slot = math.floor((time_s - self.start_s) * self._rate_hz + 1e-3)
        is_new = slot > self._slot and time_s >= self.start_s
        self._slot = max(slot, self._slot)
        return is_new

    def _files(self) -> Iterator[Moment]:
        first_number, next_s, clock_then = 0, 0.0, None
        for done, source in enumerate(self.sources):
            number, offset_s, clock = -1, next_s, start_clock(source)
            if clock and clock_then and (clock.tzinfo is None) == (clock_then.tzinfo is None):
                by_clock_s = (clock - clock_then).total_seconds()
                offset_s = by_clock_s if by_clock_s > next_s + MIN_FILE_GAP_S else next_s
            clock_then = clock and clock - timedelta(seconds=offset_s)
            self.clock = self.clock or clock_then
            try:
                part = Part(source, video := VideoFile(source))
                for number, own_s in video.grabbed():
                    time_s, next_s = offset_s + own_s, offset_s + own_s + video.step_s
                    bgr = video.retrieve() if self._is_sampled(time_s) else None
                    read = None if bgr is None else partial(_from_bgr, bgr)
                    share = min(1.0, number / max(video.frame_count, 1))
                    self.done_share = (done + share) / len(self.sources)
                    yield Moment(
                        first_number + number, time_s, part, number, own_s, video.size_px, read
                    )
            except InputError as error:
                self.failed.append(error)
            first_number += number + 1

    def _photo_times_s(self, photos: Sequence[Photo]) -> np.ndarray:
        clocks = [photo.tags.time for photo in photos if photo.tags.time]
        self.clock = self.clock or photos[0].tags.time
        own_s = np.array([(clock - clocks[0]).total_seconds() for clock in clocks])
        if not self.fps and len(clocks) == len(photos) and (np.diff(own_s) > 0).all():
            return own_s
        self.is_timed = bool(self.fps)
        if not self.is_timed and (self.start_s or self.end_s < math.inf):
            raise SkytallyError("these frames have no times, so --start and --end need --fps")
        return np.arange(len(photos)) / (self.fps or ASSUMED_FPS)

    def _photos(self, scratch: Path) -> Iterator[Moment]:
        sources, photos = self.sources, {}
        for number, source in enumerate(sources):
            try:
                photos[number] = open_photo(source, scratch)
            except InputError as error:
                self.failed.append(error)
        if not photos:
            return
        # A frame that cannot be read still takes its turn.
        times_s = self._photo_times_s(list(photos.values()))
        if self.fps or not self.is_timed:
            times_s = np.array(list(photos)) / (self.fps or ASSUMED_FPS)
        for (number, photo), time_s in zip(photos.items(), times_s.tolist(), strict=True):
            read = photo.read if not self.is_timed or self._is_sampled(time_s) else None
            self.done_share, part = number / len(sources), Part(sources[number], None)
            yield Moment(number, time_s, part, number, time_s, photo.tags.shown_size_px, read)

    def _stream(self) -> Iterator[Moment]:
        part, first_s = Part(self.sources[0], None), None
        for frame in stream_frames(part.source, STREAM_PATIENCE_S, by_own_clock=True):
            first_s = first_s or frame.time_s
            self.clock = self.clock or datetime.fromtimestamp(first_s).astimezone()
            time_s, (height, width, _) = frame.time_s - first_s, frame.rgb.shape
            read = partial(_shrunk, frame.rgb) if self._is_sampled(time_s) else None
            self.done_share = time_s / self.end_s
            yield Moment(frame.number, time_s, part, frame.number, time_s, (width, height), read)
