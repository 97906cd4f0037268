"""Tell `detect` which boxes in a video's stills are one vehicle, by tracking the video."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skytally.boxes.overlap import upright_iou
from skytally.jobs.progress import Progress
from skytally.jobs.searching import Searcher
from skytally.jobs.watching import SAMPLES_A_SECOND, Watch
from skytally.sources.inputs import Input
from skytally.sources.recordings import Recording
from skytally.survey.views import Followed, View
from skytally.tracking.frames import frame_rows
from skytally.tracking.result import Traffic

MIN_IOU = 0.3


def traffic_in(video: Input, searcher: Searcher, score: float, progress: Progress) -> Traffic:
    """The video's faults are left for the reading of its stills to report."""
    recording, doing = Recording([video], []), f"tracking {Path(video.name).name}"
    watch = Watch(recording, searcher)
    watch.run(recording.moments(SAMPLES_A_SECOND, Path()), lambda *_: progress(0.0, doing))
    return watch.traffic(score)


def moving_spans_s(traffic: Traffic) -> np.ndarray:
    """(N, 2) times between which some vehicle is on the move."""
    return np.reshape([traffic.times_s(t)[[0, -1]] for t in traffic.tracks if t.is_moving], (-1, 2))


def identify(traffic: Traffic, stills: Sequence[View], first_id: int) -> list[Followed]:
    """Sets each still's `track_ids`."""
    by_frame = {view.frame: view for view in stills if len(view.found)}
    for rows in frame_rows(traffic):
        for number in by_frame.keys() & set(rows["frame"].tolist()):
            view, own = by_frame[number], rows[rows["frame"] == number]
            overlap = upright_iou(view.found.xyxy[:, None], own["xyxy"])
            best = overlap.argmax(1)
            is_mutual = overlap.argmax(0)[best] == np.arange(len(best))
            is_match = is_mutual & (overlap.max(1) > MIN_IOU)
            view.track_ids = np.where(is_match, own["track"][best] + first_id, 0)
    return [Followed(one.id + first_id, one.class_name, one.score) for one in traffic.tracks]
