"""Find the vehicles in drone photos, fast, on a laptop."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skytally.errors import InputError, SkytallyError

if TYPE_CHECKING:
    from skytally.boxes.detections import Detections
    from skytally.detection.detector import Detector
    from skytally.jobs.anchors import AnchorsResult, anchors
    from skytally.jobs.convert import ConvertResult, convert_darknet, convert_labels
    from skytally.jobs.detect import detect
    from skytally.jobs.evaluate import EvaluateResult, evaluate
    from skytally.jobs.landmarks import LandmarksResult, landmarks
    from skytally.jobs.locate import LocateResult, locate
    from skytally.jobs.preview import preview_survey
    from skytally.jobs.publish import DetectResult
    from skytally.jobs.publish_tracks import TrackResult
    from skytally.jobs.report import report
    from skytally.jobs.simulate import SimulateResult, simulate
    from skytally.jobs.simulate_traffic import simulate_traffic
    from skytally.jobs.track import preview_video, track
    from skytally.jobs.train import TrainResult, train
    from skytally.positioning.frames import Hints
    from skytally.positioning.locator import Locator
    from skytally.positioning.position import Position
    from skytally.simulation.flight import Flight
    from skytally.simulation.hover import Hover
    from skytally.survey.result import Vehicle
    from skytally.training.recipe import Recipe

__all__ = [
    "AnchorsResult",
    "ConvertResult",
    "DetectResult",
    "Detections",
    "Detector",
    "EvaluateResult",
    "Flight",
    "Hints",
    "Hover",
    "InputError",
    "LandmarksResult",
    "LocateResult",
    "Locator",
    "Position",
    "Recipe",
    "SimulateResult",
    "SkytallyError",
    "TrackResult",
    "TrainResult",
    "Vehicle",
    "anchors",
    "convert_darknet",
    "convert_labels",
    "detect",
    "evaluate",
    "landmarks",
    "locate",
    "preview_survey",
    "preview_video",
    "report",
    "simulate",
    "simulate_traffic",
    "track",
    "train",
]

# Imported on first use, so that `skytally --help` need not wait for NumPy and OpenCV.
_NAMES_BY_MODULE = {
    "boxes.detections": ("Detections",),
    "detection.detector": ("Detector",),
    "jobs.detect": ("detect",),
    "jobs.locate": ("LocateResult", "locate"),
    "positioning.frames": ("Hints",),
    "positioning.locator": ("Locator",),
    "positioning.position": ("Position",),
    "jobs.anchors": ("AnchorsResult", "anchors"),
    "jobs.convert": ("ConvertResult", "convert_darknet", "convert_labels"),
    "jobs.publish": ("DetectResult",),
    "jobs.report": ("report",),
    "jobs.simulate": ("SimulateResult", "simulate"),
    "simulation.flight": ("Flight",),
    "survey.result": ("Vehicle",),
    "jobs.evaluate": ("EvaluateResult", "evaluate"),
    "training.recipe": ("Recipe",),
    "jobs.landmarks": ("LandmarksResult", "landmarks"),
    "jobs.track": ("preview_video", "track"),
    "jobs.preview": ("preview_survey",),
    "jobs.publish_tracks": ("TrackResult",),
    "jobs.simulate_traffic": ("simulate_traffic",),
    "simulation.hover": ("Hover",),
    "jobs.train": ("TrainResult", "train"),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"skytally.{module}"), name)
    raise AttributeError(f"module 'skytally' has no attribute {name!r}")
