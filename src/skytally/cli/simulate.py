"""The command that makes flights with known truth."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import skytally
from skytally.cli import options
from skytally.cli.terminal import printable, progress_shown


def _lonlat(text: str) -> tuple[float, float]:
    try:
        lon, lat = map(float, text.split(","))
    except ValueError:
        raise typer.BadParameter(
            "give LON,LAT, such as 141.003,37.488", param_hint="--at"
        ) from None
    return lon, lat


def simulate(
    output: options.Output,
    vehicles: Annotated[int, Option(help="How many cars are parked.")] = 60,
    visits: Annotated[
        int, Option(help="Before each later one, a fifth leave and a fifth are swapped.")
    ] = 1,
    ground: Annotated[
        Path | None, Option(metavar="RASTER", help="Real ground. Default: drawn.")
    ] = None,
    at: Annotated[
        str | None, Option(metavar="LON,LAT", help="Default: the raster's most open place.")
    ] = None,
    cars: Annotated[
        Path | None, Option(metavar="COCO", help="Oriented boxes to cut real cars from.")
    ] = None,
    video: Annotated[bool, Option("--video", help="Write WebM and telemetry, not photos.")] = False,
    height: Annotated[float, Option(help="In metres.")] = 55.0,
    overlap: Annotated[float, Option(help="Along and across the strips.")] = 0.8,
    width: Annotated[int, Option(help="Of a photo, in pixels.")] = 1280,
    gps_noise: Annotated[float, Option(help="In metres, for each photo.")] = 1.0,
    gps_bias: Annotated[float, Option(help="In metres, shared by a visit.")] = 2.0,
    yaw_noise: Annotated[float, Option(help="In degrees.")] = 5.0,
    tilt: Annotated[float, Option(help="In degrees.")] = 2.0,
    blur: Annotated[float, Option(help="In pixels.")] = 0.6,
    seed: int = 0,
) -> None:
    """Make a flight over a car park, with its truth."""
    flight = skytally.Flight(height, overlap, width, gps_noise, gps_bias, yaw_noise, tilt, blur)
    with progress_shown() as progress:
        result = skytally.simulate(
            output,
            vehicles=vehicles,
            visits=visits,
            flight=flight,
            ground=ground,
            at=_lonlat(at) if at else None,
            cars=cars,
            video=video,
            seed=seed,
            progress=progress,
        )
    typer.echo(printable(f"{result.frame_count} frames in {result.flight.absolute()}"))
