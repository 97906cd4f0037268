"""`skytally report`: count again, without detecting again."""

import time
from collections.abc import Collection, Sequence
from pathlib import Path

from skytally.errors import InputError, SkytallyError
from skytally.geo.zones import read_features, read_zones
from skytally.jobs.paths import PathArgument
from skytally.jobs.publish import VEHICLES_NAME, DetectResult, check_formats, publish
from skytally.jobs.publish_tracks import TrackResult, recount
from skytally.jobs.scaling import Scale
from skytally.outputs import track_archive
from skytally.outputs.archive import load_survey
from skytally.outputs.summary import Note
from skytally.survey.corrections import apply_corrections


def report(
    output: PathArgument,
    *,
    vehicles: PathArgument | None = None,
    zones: PathArgument | None = None,
    score: float | None = None,
    formats: Collection[str] = (),
    lines: str | Sequence[str] = (),
    interval: float | None = None,
    gsd: float | None = None,
    distance: Sequence[float] | None = None,
    control: Sequence[Sequence[float]] = (),
) -> DetectResult | TrackResult:
    """Rewrite the folder that `detect` wrote, taking in the edits to its `vehicles.geojson`.

    `vehicles` names another file that holds the corrected vehicles. Corrections, zones, score and
    formats hold from then on. A folder that `track` wrote is counted again by new `lines` and
    `zones`, another `interval`, or another scale.
    """
    started_s, folder = time.perf_counter(), Path(output)
    if (folder / track_archive.ARCHIVE_NAME).is_file():
        if vehicles or formats or score is not None:
            raise InputError(
                folder, "holds tracks, which --vehicles, --score and --format are not for"
            )
        return recount(folder, lines, zones, interval, Scale(gsd, distance, control))
    survey = load_survey(folder)
    if lines or control or (interval, gsd, distance) != (None, None, None):
        raise InputError(folder, "holds a survey; lines, an interval and a scale are for tracks")
    if score is not None and not survey.lowest_score <= score <= 1:
        raise SkytallyError(
            f"score must be from {survey.lowest_score}, the lowest that was kept, to 1"
        )
    edited = Path(vehicles or folder / VEHICLES_NAME)
    if edited.suffix.lower() in (".kml", ".kmz"):
        raise InputError(edited, "KML does not keep the ids; correct the GeoJSON or the GeoPackage")
    changes = ""
    if vehicles or edited.exists():
        features = read_features(edited, "vehicles")
        try:
            changes = apply_corrections(survey, features)
        except ValueError as error:
            raise InputError(edited, str(error)) from error
    survey.zones = read_zones(Path(zones)) if zones else survey.zones
    survey.score = survey.score if score is None else score
    survey.settings["formats"] = check_formats([*survey.settings["formats"], *formats])
    result = publish(folder, survey, True, started_s, edited if edited.exists() else None)
    if changes:
        result.notes.append(Note(f"corrections taken in: {changes}", [str(edited)]))
    return result
