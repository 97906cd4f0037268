"""Between WGS 84 (N, 2) longitudes and latitudes, and metres east and north."""

from dataclasses import dataclass

import numpy as np
from pyproj import Geod

_WGS84 = Geod(ellps="WGS84")


def offsets_en_m(origin: np.ndarray, lonlat: np.ndarray) -> np.ndarray:
    """Each point from its origin, true in distance and bearing. The two arrays broadcast."""
    origin, lonlat = np.broadcast_arrays(origin, lonlat)
    bearing_deg, _, distance_m = _WGS84.inv(*_flat(origin), *_flat(lonlat))
    bearing_rad = np.radians(bearing_deg)
    offsets = np.column_stack((np.sin(bearing_rad), np.cos(bearing_rad))) * np.c_[distance_m]
    return offsets.reshape(lonlat.shape)


def moved(origin: np.ndarray, en_m: np.ndarray) -> np.ndarray:
    """The inverse of `offsets_en_m`. NaN stays NaN."""
    origin, en_m = np.broadcast_arrays(origin, en_m)
    east, north = np.array(_flat(en_m))
    bearing_deg, distance_m = np.degrees(np.arctan2(east, north)), np.hypot(east, north)
    lon, lat, _ = _WGS84.fwd(*_flat(origin), bearing_deg.tolist(), distance_m.tolist())
    return np.column_stack((lon, lat)).reshape(en_m.shape)


def _flat(pairs: np.ndarray) -> tuple[list[float], list[float]]:
    # As lists, because pyproj takes an array of one point for a scalar.
    return pairs[..., 0].ravel().tolist(), pairs[..., 1].ravel().tolist()


def earth_centred_m(lonlat: np.ndarray) -> np.ndarray:
    """(N, 3) points on the ellipsoid: one space in which to find neighbours at any site."""
    lon, lat = np.radians(lonlat).T
    radius_m = _WGS84.a / np.sqrt(1 - _WGS84.es * np.sin(lat) ** 2)
    unit = (np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), (1 - _WGS84.es) * np.sin(lat))
    return np.column_stack(unit) * radius_m[:, None]


def unwrapped(lonlat: np.ndarray, near_lon: float | np.ndarray) -> np.ndarray:
    """Longitudes within 180 degrees of `near_lon`, to keep shapes on the antimeridian whole."""
    turns = np.round((lonlat[..., 0] - near_lon) / 360)
    return np.stack((lonlat[..., 0] - 360 * turns, lonlat[..., 1]), axis=-1)


@dataclass(frozen=True)
class MapFrame:
    """Mercator's projection, in metres that are true at its origin. North is up everywhere."""

    lon: float
    lat: float

    @property
    def _radius_m(self) -> float:
        lat_rad = np.radians(self.lat)
        return float(_WGS84.a * np.cos(lat_rad) / np.sqrt(1 - _WGS84.es * np.sin(lat_rad) ** 2))

    def project(self, lonlat: np.ndarray) -> np.ndarray:
        lon, lat = np.moveaxis(unwrapped(lonlat, self.lon), -1, 0)
        north = _isometric(lat) - _isometric(np.array(self.lat))
        return self._radius_m * np.stack((np.radians(lon - self.lon), north), axis=-1)

    def unproject(self, points_m: np.ndarray) -> np.ndarray:
        east, north = points_m.T / self._radius_m
        wanted, lat = north + _isometric(np.array(self.lat)), np.full(len(north), self.lat)
        for _ in range(6):
            lat += np.degrees((wanted - _isometric(lat)) * np.cos(np.radians(lat)))
        return np.column_stack((self.lon + np.degrees(east), lat))


def _isometric(lat_deg: np.ndarray) -> np.ndarray:
    sin, eccentricity = np.sin(np.radians(lat_deg)), _WGS84.es**0.5
    return np.arctanh(sin) - eccentricity * np.arctanh(eccentricity * sin)
