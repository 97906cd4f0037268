"""Train and measure both papers' methods, and write docs/papers.md. A stopped run goes on."""

import argparse
import json
from pathlib import Path

import jinja2

from papers import landmarks, vehicles
from papers.runs import summary_of, train_all

HERE = Path(__file__).parent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="the papers' own sizes, for a GPU")
    parser.add_argument("--work", type=Path, default=HERE.parents[1] / "runs" / "papers")
    parser.add_argument("--at-once", type=int, help="runs at a time; 2, or with --full 1")
    arguments = parser.parse_args()
    is_full = arguments.full
    work, seeds = arguments.work / ("full" if is_full else "cut"), (0, 1)
    a, b = (vehicles.FULL, landmarks.FULL) if is_full else (vehicles.CUT, landmarks.CUT)
    compared_steps = round(b.steps * (1 if is_full else landmarks.CUT_COMPARED_SHARE))
    stages = (
        landmarks.first_commands(work, b, compared_steps),
        vehicles.commands(work, a, seeds)
        | landmarks.compared_commands(work, b, compared_steps, seeds),
    )
    for commands in stages:
        train_all(commands, arguments.at_once or (1 if is_full else 2))

    figures = {}
    for name, paper in (("a", vehicles), ("b", landmarks)):
        if not (work / f"{name}.json").exists():
            (work / f"{name}.json").write_text(json.dumps(paper.measure(work, seeds)))
        figures[name] = json.loads((work / f"{name}.json").read_text())
    page = jinja2.Template((HERE / "page.md").read_text(), undefined=jinja2.StrictUndefined)
    hours = sum(summary_of(folder)["seconds"] for one in stages for folder in one) / 3600
    facts = {"sizes": (a, b), "compared_steps": compared_steps, "seeds": seeds, "hours": hours}
    text = page.render(is_full=is_full, **figures, **facts)
    (HERE.parents[1] / "docs" / "papers.md").write_text(text + "\n")


if __name__ == "__main__":
    main()
