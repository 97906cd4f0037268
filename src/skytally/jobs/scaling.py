"""Give tracked video its scale and its place: from the user's word, the telemetry or a map."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from skytally.detection.scales import are_vehicles
from skytally.errors import InputError, SkytallyError
from skytally.geo.attitude import from_gimbal
from skytally.geo.homography import mapped, similarity
from skytally.jobs.footage import Footage
from skytally.jobs.watching import Look
from skytally.positioning.frames import MAX_PITCH_DEG, Frame, Hints, ground_from_frame
from skytally.positioning.locator import Locator
from skytally.positioning.sequence import Tracker
from skytally.registration.steadying import Laid
from skytally.sources.lens_tags import lens_from_field_of_view
from skytally.sources.readings import Reading
from skytally.sources.recordings import Moment, Part, Recording
from skytally.sources.telemetry import photo_readings, recording_readings
from skytally.sources.video import is_video
from skytally.survey.placing import MIN_HEIGHT_M
from skytally.tracking.result import Traffic
from skytally.tracking.rulers import Ruler, Survey, from_control_points, from_surveys, survey_of

LOG_EVERY_S, MAP_EVERY_S, MAX_MAP_WAIT_S = 0.5, 2.0, 30.0
CAR_LENGTHS_M, MIN_CARS, MAX_PERSPECTIVE = (3.0, 6.8), 5, 1.25
TILTED = (
    "far cars measure shorter than near ones, so their speeds are too low;"
    " give --control, or --pitch and --fov"
)
NO_SCALE = (
    "the scale is unknown, so there are no speeds; give --gsd, --distance, four --control points,"
    " --map, or the height, pitch and lens: in telemetry, or as --height, --pitch and --fov"
)


def _own_from_px(size_px: Sequence[int]) -> np.ndarray:
    return similarity(0, 1 / size_px[0], (-0.5, -size_px[1] / size_px[0] / 2))


def _metres_from_px(hints: Hints, size_px: Sequence[int]) -> np.ndarray | None:
    """East and south of the camera, if the hints have a heading."""
    if hints.metres_per_pixel:
        width_m = hints.metres_per_pixel * size_px[0]
        return similarity(hints.heading_deg or 0, width_m) @ _own_from_px(size_px)
    if not hints.lens or hints.pitch_deg is None or hints.pitch_deg > MAX_PITCH_DEG:
        return None
    if (height_m := hints.height_m or 0) < MIN_HEIGHT_M:
        return None
    rotation = from_gimbal(hints.heading_deg or 0, hints.pitch_deg, hints.roll_deg or 0)
    focal = hints.lens.focal_px[0] / hints.lens.size_px[0]
    return ground_from_frame(focal, rotation, np.array([0, 0, height_m])) @ _own_from_px(size_px)


@dataclass
class Surveyor:
    """Notes, now and then, what the telemetry and the map say of the sampled frames."""

    recording: Recording
    footage: Footage
    locator: Locator | None
    height_m: float | None
    _surveys: dict[tuple[int, str], list[Survey]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        self._part: Part | None = None
        self._reading_of: Callable[[Moment], Reading] = lambda _: Reading()
        self._shared = self._shared_log()
        self._logged_s = self._mapped_s = -np.inf
        self._map_wait_s = MAP_EVERY_S
        where = self.locator
        self._tracker = where and Tracker(where.index, where.first_bounds, where.pool)

    def _shared_log(self) -> Callable[[Moment], Reading] | None:
        """The given telemetry, if it runs through the whole recording and not file by file."""
        log, sources = self.footage.telemetry, self.recording.sources
        if log is None or not sources:
            return None
        if self.recording.is_live:
            raise SkytallyError(
                "a stream cannot take --telemetry; give --height, --pitch and --fov"
            )
        if not is_video(sources[0]):
            readings = photo_readings(log, [source.name for source in sources])
            return lambda moment: readings[moment.number]
        lookup = recording_readings(log, sources) if len(sources) > 1 else None
        return (lambda moment: lookup(moment.number, moment.time_s)) if lookup else None

    def __call__(self, look: Look, laid: Laid) -> None:
        moment = look.moment
        if moment.part.video and moment.part is not self._part and not self._shared:
            self._part, own = (
                moment.part,
                self.footage.readings(moment.part.source, moment.part.video),
            )
            self._reading_of = lambda one: own(one.own_number, one.own_time_s)
        if moment.time_s < self._logged_s + LOG_EVERY_S:
            return
        reading = (self._shared or self._reading_of)(moment)
        reading = replace(reading, height_m=self.height_m or reading.height_m)
        hints = self.footage.rig.hints(moment.part.source.name, moment.size_px, reading)
        self._logged_s, frame = (
            moment.time_s,
            (moment.time_s, moment.size_px, laid.ground_from_frame),
        )
        if (metres_from_px := _metres_from_px(hints, moment.size_px)) is not None:
            origin = None if hints.heading_deg is None else reading.lonlat
            self._surveys[laid.scene, "telemetry"].append(survey_of(*frame, metres_from_px, origin))
        if self.locator and self._tracker and moment.time_s >= self._mapped_s + self._map_wait_s:
            try:
                lay = self._tracker.update(Frame(look.rgb, moment.time_s, hints, moment.size_px[0]))
            except InputError as error:  # The map could not be read.
                self.footage.failed.append(error)
                lay = self._tracker = None
            self._mapped_s = moment.time_s
            self._map_wait_s = MAP_EVERY_S if lay else min(2 * self._map_wait_s, MAX_MAP_WAIT_S)
            if lay and lay.fit:
                on_map = lay.homography @ _own_from_px(moment.size_px)
                survey = survey_of(*frame, on_map, self.locator.index.origin)
                self._surveys[laid.scene, "map"].append(survey)

    def measure(self, traffic: Traffic, scale: "Scale", rejoined: Mapping[int, np.ndarray]) -> None:
        """Give the traffic its rulers. The map outranks the telemetry."""
        for scene, source in [key for key in self._surveys if key[0] in rejoined]:
            surveys = self._surveys.pop((scene, source))
            self._surveys[0, source] += (
                s._replace(scene_px=mapped(rejoined[scene], s.scene_px)) for s in surveys
            )
            self._surveys[0, source].sort(key=lambda survey: survey.time_s)
        found = sorted(self._surveys.items(), key=lambda item: item[0][1] == "map")
        rulers = ((scene, from_surveys(source, surveys)) for (scene, source), surveys in found)
        traffic.rulers = {scene: ruler for scene, ruler in rulers if ruler}
        traffic.notes += self.footage.notes
        if self.locator and not any(one.source == "map" for one in traffic.rulers.values()):
            traffic.notes.append(("no frame matched the map; check that it covers the flight", ""))
        if ruler := scale.ruler(traffic.samples["size_px"][0].tolist(), traffic.rulers.get(0)):
            traffic.rulers[0] = ruler


@dataclass(frozen=True)
class Scale:
    """What the user says of the first frame."""

    gsd_m: float | None = None  # at its middle
    distance: Sequence[float] | None = None  # x1, y1, x2, y2 and the metres between them
    control: Sequence[Sequence[float]] = ()
    pitch_deg: float | None = None
    fov_deg: float | None = None

    def __post_init__(self) -> None:
        if (self.gsd_m is not None) + (self.distance is not None) + bool(self.control) > 1:
            raise SkytallyError("give only one of --gsd, --distance and --control")
        if self.gsd_m is not None and not 0.0005 <= self.gsd_m <= 100:
            raise SkytallyError(f"gsd must be from 0.0005 to 100, not {self.gsd_m}")
        if (given := self.distance) is not None and not (
            len(given) == 5
            and np.isfinite(given).all()
            and given[4] > 0
            and given[:2] != given[2:4]
        ):
            raise SkytallyError("a distance is X1,Y1,X2,Y2,METRES, between two different points")
        if any(len(point) != 4 for point in self.control):
            raise SkytallyError("a control point is X,Y,LON,LAT")
        if self.control:
            from_control_points(np.array(self.control, float))
        if self._is_length and (self.pitch_deg or -90) > -90 and not self.fov_deg:
            raise SkytallyError("to take out a tilt, --pitch needs --fov")

    @property
    def _is_length(self) -> bool:
        return self.gsd_m is not None or self.distance is not None

    @property
    def points_px(self) -> np.ndarray:
        own = [point[:2] for point in self.control]
        return np.reshape(self.distance[:4] if self.distance else own, (-1, 2))

    def ruler(self, size_px: Sequence[int], surveyed: Ruler | None) -> Ruler | None:
        """A length that the user gives rescales the telemetry's ruler, but not the map's."""
        if self.control:
            return from_control_points(np.array(self.control, float))
        if not self._is_length or (surveyed and surveyed.source == "map"):
            return surveyed
        lens = lens_from_field_of_view((size_px[0], size_px[1]), self.fov_deg or 70)
        level = _metres_from_px(Hints(None, self.pitch_deg or -90, None, 100, lens=lens), size_px)
        if level is None:
            raise SkytallyError(f"the pitch must be {MAX_PITCH_DEG} or steeper; or give --control")
        middle_px = np.divide(size_px, 2)
        is_given_level = surveyed is None or (
            self.pitch_deg is not None and surveyed.origin is None
        )
        ruler = (
            surveyed
            if surveyed and not is_given_level
            else Ruler("", level / (level[2] @ (*middle_px, 1)))
        )
        x1, y1, x2, y2, length_m = self.distance or (
            *middle_px,
            *middle_px + np.array((1, 0)),
            self.gsd_m or 0,
        )
        start_m, end_m = ruler.metres(np.array([[x1, y1], [x2, y2]], float))
        zoom = length_m / np.hypot(*(end_m - start_m))
        about_middle = similarity(0, zoom, (1 - zoom) * mapped(ruler.metres_from_scene, middle_px))
        source = "distance" if self.distance else "gsd"
        return replace(
            ruler, source=source, metres_from_scene=about_middle @ ruler.metres_from_scene
        )


def checked_against_cars(traffic: Traffic) -> list[str]:
    """Cars are a ruler too. A scale from telemetry that they deny is dropped; returns notes."""
    notes = []
    for scene, ruler in list(traffic.rulers.items()) if are_vehicles(traffic.class_names) else ():
        cars = [t for t in traffic.tracks if traffic.scene_of(t) == scene and t.class_name == "car"]
        if len(cars) < MIN_CARS:
            continue
        xy, length = (
            np.array([t.xy[len(t.xy) // 2] for t in cars]),
            np.array([t.length for t in cars]),
        )
        steps_m = [np.hypot(*(ruler.metres(xy + step) - ruler.metres(xy)).T) for step in np.eye(2)]
        length_m = length * np.sqrt(np.prod(steps_m, axis=0))
        usual_m, thirds = np.nanmedian(length_m), np.array_split(length_m[xy[:, 1].argsort()], 3)
        if not CAR_LENGTHS_M[0] < usual_m < CAR_LENGTHS_M[1]:
            is_dropped = ruler.source == "telemetry"
            effect = "so it is not used" if is_dropped else "so check it"
            notes.append(f"by the {ruler.source} a usual car is {usual_m:.1f} m long, {effect}")
            if is_dropped:
                del traffic.rulers[scene]
        elif len(cars) >= 3 * MIN_CARS and np.median(thirds[2]) > MAX_PERSPECTIVE * np.median(
            thirds[0]
        ):
            notes.append(TILTED)
    return notes
