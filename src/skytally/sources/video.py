"""Frames from video files and live streams."""

import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from skytally.errors import InputError
from skytally.sources.inputs import Input

VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm"}
STREAM_TIMEOUT_MS = 5000
_RECONNECTIONS = 3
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


class VideoFile:
    def __init__(self, source: Input) -> None:
        self._name, self._capture = source.name, _open(source)
        self.frame_count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        self._fps = self._capture.get(cv2.CAP_PROP_FPS) or 30.0
        self.duration_s = self.frame_count / self._fps

    def frames(self, min_gap_s: float = 0.0) -> Iterator[VideoFrame]:
        """Raises `InputError` after the last good frame of a file that is cut off."""
        number, time_s, given_s = 0, 0.0, -np.inf
        while self._capture.grab():
            time_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 or number / self._fps
            if time_s - given_s >= min_gap_s - 1e-3 and (read := self._capture.retrieve())[0]:
                given_s = time_s
                yield VideoFrame(number, time_s, cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB))
            number += 1
        self._capture.release()
        missing = min(self.frame_count - number, (self.duration_s - time_s) * self._fps)
        if not number or missing > max(
            _MISSING_FRAMES_IF_CUT, _MISSING_SHARE_IF_CUT * self.frame_count
        ):
            raise InputError(self._name, f"cut off after {number} of {self.frame_count} frames")


def stream_frames(source: Input) -> Iterator[VideoFrame]:
    """Always the newest frame, so that a slow reader skips rather than lags; in Unix time."""
    newest: list[tuple[int, float, np.ndarray] | None] = []
    arrived, is_done = threading.Condition(), threading.Event()

    def offer(item: tuple[int, float, np.ndarray] | None) -> None:
        with arrived:
            newest[:] = [item] if item else [*newest, None]
            arrived.notify()

    def receive(capture: cv2.VideoCapture) -> None:
        number = failures = 0
        while failures < _RECONNECTIONS and not is_done.is_set():
            is_read, bgr = capture.read()
            if is_read:
                offer((number, time.time(), bgr))
                number, failures = number + 1, 0
                continue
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
