"""Frames from video files and live streams."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from skytally.errors import InputError
from skytally.sources.inputs import Input

VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm"}
STREAM_TIMEOUT_MS = 5000
_MAX_SKIPPED_PACKETS = 2000
_RECONNECTIONS, _MAX_STRAY_S = 3, 10.0
# Some containers state a length that is only an estimate.
_MISSING_SHARE_IF_CUT, _MISSING_FRAMES_IF_CUT = 0.02, 3


# FFmpeg's messages would show a stream's password. OpenCV reads this once, at its first video.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
_OPTIONS_VARIABLE = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
_LOW_DELAY = "rtsp_transport;tcp|flags;low_delay|analyzeduration;300000|probesize;100000"


class VideoFrame(NamedTuple):
    number: int
    time_s: float
    rgb: np.ndarray


def is_stream(source: Input) -> bool:
    return bool(source.url) and not str(source.url).lower().startswith("http")


def is_video(source: Input) -> bool:
    return source.suffix in VIDEO_SUFFIXES or is_stream(source)


def _open(source: Input) -> cv2.VideoCapture:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    waits = (
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
        STREAM_TIMEOUT_MS,
        cv2.CAP_PROP_READ_TIMEOUT_MSEC,
        STREAM_TIMEOUT_MS,
    )
    is_tuned = is_stream(source) and _OPTIONS_VARIABLE not in os.environ
    if is_tuned:
        os.environ[_OPTIONS_VARIABLE] = _LOW_DELAY
    capture = cv2.VideoCapture(
        source.url or str(Path(source.name).absolute()), cv2.CAP_FFMPEG, waits
    )
    if is_tuned:
        del os.environ[_OPTIONS_VARIABLE]
    if not capture.isOpened():
        reason = (
            "sends no video"
            if source.url
            else "not a video, or cut off before its index was written"
        )
        raise InputError(source.name, reason)
    return capture


def _is_whole_matroska(path: Path) -> bool:
    """Its stated length is that of its longest track, which may be the sound; so go by its size."""
    with suppress(OSError, IndexError), path.open("rb") as file:
        start = file.read(100)
        if (at := start.find(b"\x18\x53\x80\x67") + 4) > 4:  # the Segment, and then its size
            width = 9 - start[at].bit_length()
            size = int.from_bytes(start[at : at + width]) & (2 ** (7 * width) - 1)
            return at + width + size == path.stat().st_size
    return False


class VideoFile:
    def __init__(self, source: Input) -> None:
        self._name, self._capture = source.name, _open(source)
        self.frame_count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        self._fps = self._capture.get(cv2.CAP_PROP_FPS) or 30.0
        self.duration_s, self.step_s = self.frame_count / self._fps, 1 / self._fps
        width, height = map(
            self._capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        )
        self.size_px = int(width), int(height)  # as shown, after any rotation tag

    def frames(self, min_gap_s: float = 0.0) -> Iterator[VideoFrame]:
        given_s = -np.inf
        for number, time_s in self.grabbed():
            if time_s - given_s >= min_gap_s - 1e-3 and (bgr := self.retrieve()) is not None:
                given_s = time_s
                yield VideoFrame(number, time_s, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))

    def retrieve(self) -> np.ndarray | None:
        """The BGR pixels of the frame last grabbed, which cost about as much again as it did."""
        return self._capture.retrieve()[1]

    def grabbed(self) -> Iterator[tuple[int, float]]:
        """Each frame's number and time. Raises `InputError` after the last of a cut-off file."""
        number, time_s, is_damaged, skipped = 0, -self.step_s, False, 0
        while skipped <= min(self.frame_count - number, _MAX_SKIPPED_PACKETS) or not skipped:
            if not self._capture.grab():
                skipped += 1
                continue
            stamped_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            time_s = stamped_s if stamped_s > time_s + 1e-5 else time_s + self.step_s
            yield number, time_s
            number, is_damaged, skipped = number + 1, is_damaged or bool(skipped), 0
        self._capture.release()
        missing = min(self.frame_count - number, (self.duration_s - time_s) * self._fps)
        is_short = missing > max(_MISSING_FRAMES_IF_CUT, _MISSING_SHARE_IF_CUT * self.frame_count)
        if not number or (is_short and not _is_whole_matroska(Path(self._name))):
            raise InputError(self._name, f"cut off after {number} of {self.frame_count} frames")
        if is_damaged:
            raise InputError(
                self._name, f"damaged: only {number} of {self.frame_count} frames could be read"
            )


def stream_frames(
    source: Input, patience_s: float = 0.0, by_own_clock: bool = False
) -> Iterator[VideoFrame]:
    """Always the newest frame, so that a slow reader skips rather than lags; in Unix time.

    A lost stream is tried again for `patience_s`. Times are those of arrival, or `by_own_clock`
    spaced as the stream's timestamps are, which the network's jitter does not disturb.
    """
    newest: list[tuple[int, float, np.ndarray] | None] = []
    arrived, is_done = threading.Condition(), threading.Event()

    def offer(item: tuple[int, float, np.ndarray] | None) -> None:
        with arrived:
            newest[:] = [item] if item else [*newest, None]
            arrived.notify()

    def receive(capture: cv2.VideoCapture) -> None:
        number = failures = 0
        arrived_s, time_s, offset_s = time.time(), 0.0, -np.inf
        while not is_done.is_set() and (
            failures < _RECONNECTIONS or time.time() - arrived_s < patience_s
        ):
            is_read, bgr = capture.read()
            if is_read:
                arrived_s, own_s = time.time(), capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                if own_s + offset_s <= time_s or abs(own_s + offset_s - arrived_s) > _MAX_STRAY_S:
                    offset_s = max(arrived_s, time_s + 1e-3) - own_s
                time_s = own_s + offset_s
                offer((number, time_s if by_own_clock else arrived_s, bgr))
                number, failures = number + 1, 0
                continue
            is_done.wait(0.5 * (failures >= _RECONNECTIONS))
            offset_s = -np.inf
            failures += 1
            capture.release()
            try:
                capture = _open(source)
            except InputError:
                continue
        offer(None)

    threading.Thread(target=receive, args=(_open(source),), daemon=True).start()
    try:
        while True:
            with arrived:
                arrived.wait_for(lambda: newest)
                item = newest.pop(0)
            if item is None:
                return
            yield VideoFrame(item[0], item[1], cv2.cvtColor(item[2], cv2.COLOR_BGR2RGB))
    finally:
        is_done.set()
