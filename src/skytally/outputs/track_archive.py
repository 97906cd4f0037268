"""`tracks.zip`: a tracked recording, from which `skytally report` works. It holds no code."""

from datetime import datetime
from pathlib import Path

import numpy as np
import shapely

from skytally.errors import InputError
from skytally.outputs.archive import read_archive, write_archive
from skytally.tracking.gates import Gate
from skytally.tracking.result import FRAME, SAMPLE, Traffic
from skytally.tracking.rulers import Ruler
from skytally.tracking.tracks import tracks_as_arrays, tracks_in_arrays

FORMAT_VERSION = 1
ARCHIVE_NAME = "tracks.zip"
_PLAIN = ("class_names", "sources", "is_timed", "gaps", "notes", "settings")


def save_traffic(folder: Path, traffic: Traffic) -> None:
    facts = {key: getattr(traffic, key) for key in _PLAIN} | {
        "failed": traffic.failed,
        "clock": traffic.clock and traffic.clock.isoformat(),
        "rulers": {scene: vars(ruler) for scene, ruler in traffic.rulers.items()},
        "gates": [(gate.name, gate.shape) for gate in traffic.gates],
    }
    arrays = {"frames": traffic.frames, "samples": traffic.samples} | tracks_as_arrays(
        traffic.tracks
    )
    pictures = {str(sample): jpeg for sample, jpeg in traffic.backdrops.items()}
    write_archive(folder / ARCHIVE_NAME, FORMAT_VERSION, facts, arrays, pictures)


def _ruler(
    source: str, metres_from_scene: list[float], origin: list[float] | None, drift: list[float]
) -> Ruler:
    return Ruler(source, np.array(metres_from_scene), origin and np.array(origin), np.array(drift))  # type: ignore[arg-type]


def load_traffic(folder: Path) -> Traffic:
    with read_archive(folder / ARCHIVE_NAME, FORMAT_VERSION) as (facts, arrays, pictures):
        return Traffic(
            **{key: facts[key] for key in _PLAIN},
            failed=[InputError(*one) for one in facts["failed"]],
            frames=arrays["frames"].astype(FRAME),
            samples=arrays["samples"].astype(SAMPLE),
            tracks=tracks_in_arrays(arrays),
            clock=facts["clock"] and datetime.fromisoformat(facts["clock"]),
            backdrops={int(name): jpeg for name, jpeg in pictures.items()},
            rulers={int(scene): _ruler(**stored) for scene, stored in facts["rulers"].items()},
            gates=[Gate(name, shapely.from_wkb(shape)) for name, shape in facts["gates"]],
        )
