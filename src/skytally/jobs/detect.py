"""`skytally detect`: photos and rasters in; each vehicle once, on the map, out."""

import tempfile
import time
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from skytally.boxes.suppression import Suppression
from skytally.detection.detector import DEFAULT_SUPPRESSION, Detector
from skytally.errors import InputError, SkytallyError
from skytally.geo.terrain import Terrain
from skytally.geo.zones import read_zones
from skytally.jobs.annotate import annotate_sources, claim_annotated
from skytally.jobs.assemble import assemble, covered_by, drop_impossible_sizes
from skytally.jobs.parallel import map_images
from skytally.jobs.paths import PathArgument, listed_texts, output_folder
from skytally.jobs.progress import Progress, no_progress
from skytally.jobs.publish import DetectResult, check_formats, publish
from skytally.jobs.search_photos import PhotoSearch, first_view, may_show
from skytally.jobs.search_rasters import RasterSearch
from skytally.jobs.searching import Searcher
from skytally.outputs.archive import ARCHIVE_NAME
from skytally.sources.inputs import find_inputs
from skytally.sources.opening import INPUT_SUFFIXES, Photo, open_source
from skytally.sources.rasters import Raster
from skytally.survey.placing import Hints
from skytally.survey.result import Survey
from skytally.survey.sightings import Sightings
from skytally.survey.views import View
from skytally.survey.visits import number_visits

# Weak sightings back up strong ones, and let `skytally report` lower the score.
LOWEST_KEPT_SCORE = 0.15
MAX_VISIT_GAP_MINUTES = 10**7
GSD_LIMITS_M = (0.0005, 100.0)

Done = TypeVar("Done")


def _successes(outcomes: Iterable[Done | InputError], failed: list[InputError]) -> Iterable[Done]:
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            failed.append(outcome)
        else:
            yield outcome


def _search(
    sources: Sequence[Photo | Raster],
    searcher: Searcher,
    hints: Hints,
    area: shapely.Geometry | None,
    visit_gap: timedelta | None,
    failed: list[InputError],
    progress: Progress,
) -> list[View]:
    done = 0.0

    def advance(share: float, name: str) -> None:
        nonlocal done
        done += share
        progress(0.9 * done / len(sources), Path(name).name)

    photos = [source for source in sources if isinstance(source, Photo)]
    first_views = [first_view(photo, hints, searcher) for photo in photos]
    search = PhotoSearch(photos, first_views, searcher)
    views = []
    for view in _successes(
        search.search([v for v in first_views if not area or may_show(v, area)]), failed
    ):
        views.append(view)
        advance(1, view.name)
    rasters = [source for source in sources if isinstance(source, Raster)]
    views += _successes(RasterSearch(rasters, searcher, area).search(advance), failed)

    progress(0.9, "aligning")
    for view, visit in zip(views, number_visits(views, visit_gap), strict=True):
        view.visit = visit
    list(_successes(search.search(search.mend()), failed))
    for view in views if searcher.knows_sizes else ():
        drop_impossible_sizes(view)
    place = {source.name: row for row, source in enumerate(sources)}
    return sorted(views, key=lambda view: place[view.name])


def _parse_crs(text: str | None) -> CRS | None:
    try:
        return CRS.from_user_input(text) if text else None
    except CRSError as error:
        raise SkytallyError(f"{text!r} is not a CRS; give one such as EPSG:32615") from error


def detect(
    inputs: PathArgument | Sequence[PathArgument],
    output: PathArgument,
    *,
    score: float | None = None,
    gsd: float | None = None,
    height: float | None = None,
    pitch: float | None = None,
    fov: float | None = None,
    terrain: PathArgument | None = None,
    crs: str | None = None,
    zones: PathArgument | None = None,
    area: PathArgument | None = None,
    visit_gap: float | None = None,
    formats: Collection[str] = (),
    model: PathArgument | None = None,
    threads: int | None = None,
    suppression: Suppression = DEFAULT_SUPPRESSION,
    annotate: bool = False,
    report: bool = True,
    note: str = "",
    progress: Progress = no_progress,
) -> DetectResult:
    """Survey files, folders and URLs. An input that fails is listed, and the rest are done.

    The arguments are the command's options: `gsd` and `height` in metres, `pitch` and `fov` in
    degrees, `visit_gap` in minutes. `note` is shown under the report's title.
    """
    started_s = time.perf_counter()
    if gsd is not None and not GSD_LIMITS_M[0] <= gsd <= GSD_LIMITS_M[1]:
        raise SkytallyError("gsd must be from {} to {} metres a pixel".format(*GSD_LIMITS_M))
    if visit_gap is not None and not 0 < visit_gap <= MAX_VISIT_GAP_MINUTES:
        raise SkytallyError(f"visit_gap must be above 0, and at most {MAX_VISIT_GAP_MINUTES}")
    gap = timedelta(minutes=visit_gap) if visit_gap else None
    detector = Detector(score, threads, model, suppression)
    score, detector.score = detector.score, min(detector.score, LOWEST_KEPT_SCORE)
    hints = Hints(height, pitch, fov, Terrain(Path(terrain)) if terrain else None)
    within = shapely.union_all([zone.shape for zone in read_zones(Path(area))]) if area else None
    given = {
        "gsd": gsd,
        "height": height,
        "pitch": pitch,
        "fov": fov,
        "terrain": terrain,
        "crs": crs,
    }
    settings = given | {
        "area": area,
        "visit_gap": visit_gap,
        "model": model,
        "suppression": suppression,
    }
    settings |= {"threads": detector.threads, "formats": check_formats(formats)}  # type: ignore[dict-item]
    class_names, fallback_crs = list(detector.model.settings.class_names), _parse_crs(crs)
    blank = Survey([], [], Sightings.of([]), [], [], class_names, score, detector.score, settings)
    blank.zones, blank.note = read_zones(Path(zones)) if zones else [], note

    folder = output_folder(output, "detect")
    found, blank.failed = find_inputs(listed_texts(inputs), INPUT_SUFFIXES, folder)
    found = [one for one in found if one.url or not (terrain and Path(one.name).samefile(terrain))]
    pictures = claim_annotated(folder, [one.name for one in found]) if annotate else {}
    with tempfile.TemporaryDirectory() as downloads:
        opened = map_images(
            lambda one: open_source(one, fallback_crs, Path(downloads)), found, lambda _: 0, 1
        )
        sources = list(_successes(opened, blank.failed))
        views = _search(
            sources, Searcher(detector, gsd), hints, within, gap, blank.failed, progress
        )
        if not views and blank.failed and (folder / ARCHIVE_NAME).exists():
            return DetectResult({}, None, {}, [], [], blank.failed, None)  # A typo wipes nothing.
        is_outside = (
            all(v.is_located for v in views)
            and not shapely.intersects(covered_by(views), within).any()
        )
        if within and sources and is_outside and not blank.failed:
            raise InputError(str(area), "no input shows any of this area")
        progress(0.95, "merging")
        result = publish(folder, assemble(blank, views, within), report, started_s)
        if annotate:
            annotate_sources(sources, result.detections, pictures, detector.threads)
    return result
