"""Photograph a scene, and tag the photo as a DJI drone would."""

import io
from datetime import datetime

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from skytally.geo.ground import Plane
from skytally.simulation.flight import FOCAL_35_MM, Flight, Pose
from skytally.simulation.scene import Scene

_NOISE_LEVELS = 2.0
_XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" {}/>'
    "</rdf:RDF></x:xmpmeta>"
)


def daylight(chance: np.random.Generator) -> np.ndarray:
    """One visit's red, green and blue gains, and its gamma."""
    return np.append(
        chance.uniform(0.85, 1.1) * chance.normal(1, 0.025, 3), chance.uniform(0.88, 1.14)
    )


def photograph(
    scene: Scene,
    painted: np.ndarray,
    flight: Flight,
    pose: Pose,
    light: np.ndarray,
    chance: np.random.Generator,
) -> np.ndarray:
    size_px = flight.lens.size_px
    corners_px = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float) * size_px
    points_m = Plane(pose.height_m).meet(flight.lens.rays(corners_px) @ pose.enu_from_camera.T, 0)
    scene_px = scene.pixels(points_m[:, :2] + pose[:2])
    # OpenCV counts from pixel centres.
    warp = cv2.getPerspectiveTransform(np.float32(scene_px - 0.5), np.float32(corners_px - 0.5))  # type: ignore[call-overload]
    rgb = cv2.warpPerspective(painted, warp, size_px, borderMode=cv2.BORDER_REPLICATE)
    if flight.blur_px:
        rgb = cv2.GaussianBlur(rgb, (0, 0), flight.blur_px)
    tone = np.linspace(0, 1, 256)[:, None, None] ** light[3] * light[:3] * chance.normal(1, 0.04)
    rgb = cv2.LUT(rgb, (255 * tone.clip(0, 1)).astype(np.uint8))
    grain = chance.integers(
        -int(1.7 * _NOISE_LEVELS), int(1.7 * _NOISE_LEVELS) + 1, rgb.shape, np.int8
    )
    return cv2.add(rgb, grain, dtype=cv2.CV_8U)


def _sexagesimal(degrees: float) -> tuple[float, float, float]:
    minutes, seconds = divmod(abs(degrees) * 3600, 60)
    return minutes // 60, minutes % 60, round(seconds, 5)


def tagged_jpeg(rgb: np.ndarray, pose: Pose, lonlat: np.ndarray, time: datetime) -> bytes:
    lon, lat = lonlat.tolist()
    exif = Image.Exif()
    exif[Base.Make], exif[Base.Model] = "skytally", "simulated"
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: f"{time:%Y:%m:%d %H:%M:%S}",
        Base.FocalLengthIn35mmFilm: FOCAL_35_MM,
    }
    exif[IFD.GPSInfo] = {
        GPS.GPSLongitudeRef: "W" if lon < 0 else "E",
        GPS.GPSLongitude: _sexagesimal(lon),
        GPS.GPSLatitudeRef: "S" if lat < 0 else "N",
        GPS.GPSLatitude: _sexagesimal(lat),
    }
    names = ("RelativeAltitude", "GimbalYawDegree", "GimbalPitchDegree", "GimbalRollDegree")
    tags = " ".join(
        f'drone-dji:{n}="{value:+.2f}"' for n, value in zip(names, pose[2:], strict=True)
    )
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=90, exif=exif, xmp=_XMP.format(tags).encode())
    return file.getvalue()
