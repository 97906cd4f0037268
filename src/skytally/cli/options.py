"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option

Output = Annotated[
    Path, Option("--output", "-o", metavar="DIR", help="Folder for the results; it is created.")
]
Score = Annotated[
    float | None,
    Option(metavar="S", help="Least score to count, from 0 to 1. Default: the model's own."),
]
ModelFile = Annotated[
    Path | None,
    Option(
        metavar="FILE", help="An ONNX model from skytally or Ultralytics. Default: the shipped one."
    ),
]
Threads = Annotated[int | None, Option(metavar="N", help="Default: one for each core.")]
Suppression = Annotated[
    Literal["hard", "linear", "gaussian"],
    Option(help="Hard NMS, or a form of Soft-NMS, for boxes that overlap."),
]
Report = Annotated[bool, Option(help="Write report.html.")]
Images = Annotated[
    Path | None, Option(metavar="PATH", help="The labels' images or raster, if they lie elsewhere.")
]
Classes = Annotated[
    str | None, Option(metavar="A,B=A", help="The classes to keep, each perhaps renamed.")
]
Telemetry = Annotated[
    Path | None, Option(metavar="FILE", help="A DJI SRT file, an Airdata log or a plain CSV.")
]
Near = Annotated[
    str | None, Option(metavar="LON,LAT,RADIUS_M", help="Narrows the first search of the map.")
]
Pitch = Annotated[
    float | None, Option(metavar="DEGREES", help="For frames with no attitude; -90 is down.")
]
FieldOfView = Annotated[
    float | None, Option(metavar="DEGREES", help="The field of view across the frame's width.")
]


def parse_near(text: str | None) -> tuple[float, float, float] | None:
    if text is None:
        return None
    try:
        lon, lat, radius_m = map(float, text.split(","))
    except ValueError:
        raise BadParameter(
            "give three numbers, such as 8.54,47.37,500", param_hint="--near"
        ) from None
    return lon, lat, radius_m
