"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Output = Annotated[
    Path, Option("--output", "-o", metavar="DIR", help="Folder for the results; it is created.")
]
Score = Annotated[
    float | None,
    Option(metavar="S", help="Least score to count, from 0 to 1. Default: the model's own."),
]
ModelFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="A model from `skytally train`. Default: the shipped one."),
]
Threads = Annotated[int | None, Option(metavar="N", help="Default: one for each core.")]
Suppression = Annotated[
    Literal["hard", "linear", "gaussian"],
    Option(help="Hard NMS, or a form of Soft-NMS, for boxes that overlap."),
]
Report = Annotated[bool, Option(help="Write report.html.")]
