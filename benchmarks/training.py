"""How fast the trainer learns: against YOLO26n, and fine-tuned against from scratch.

Every run has one thread. Two run at a time, so the whole takes a little over half an hour.
"""

import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import DATA, SKYTALLY, run, start

import skytally

CADOT = DATA / "vehicles" / "cadot"
OUR_MINUTES, PEER_MINUTES = 10, 30
ONE_CLASS = "car=vehicle,truck=vehicle"


def _ours(folder, prefix, *options):
    command = ["train", CADOT / f"{prefix}train.json", "-o", ".", f"--minutes={OUR_MINUTES}"]
    run([*SKYTALLY, *command, "--no-report", *options], folder)
    model = folder / "model.onnx"
    steps = json.loads((folder / "summary.json").read_text())["steps"]
    labels = CADOT / f"{prefix}test.json"
    return skytally.evaluate(labels, folder / "eval", model=model, threads=1), f"{steps} steps"


def peer(peers, folder):
    skytally.convert_labels(CADOT / "train.json", folder, format="yolo", classes=ONE_CLASS)
    data = folder / "yolo" / "data.yaml"
    data.write_text(data.read_text() + "val: images\n")
    _, last = run([*peers, "train", data, str(PEER_MINUTES), CADOT / "test.json"], folder)
    scores = skytally.evaluate(CADOT / "test.json", folder / "e", results=folder / "results.json")
    length = f"{json.loads(last)['epochs']} epochs"
    return f"YOLO26n, {PEER_MINUTES} minutes from scratch | vehicles", scores.all_as_one, length


def scratch(_, folder):
    scores, length = _ours(folder, "", "--from-scratch", f"--classes={ONE_CLASS}")
    return f"skytally, {OUR_MINUTES} minutes from scratch | vehicles", scores.all_as_one, length


def crosswalks_tuned(_, folder):
    scores, length = _ours(folder, "other-targets-")
    name = f"skytally, {OUR_MINUTES} minutes of fine-tuning | crosswalks"
    return name, scores.by_class["crosswalk"], length


def crosswalks_scratch(_, folder):
    scores, length = _ours(folder, "other-targets-", "--from-scratch")
    name = f"skytally, {OUR_MINUTES} minutes from scratch | crosswalks"
    return name, scores.by_class["crosswalk"], length


def main():
    parts = (peer, crosswalks_tuned, crosswalks_scratch, scratch)
    peers, chosen = start(__doc__, {part.__name__: part for part in parts})
    os.environ["OMP_NUM_THREADS"] = "1"

    def row(part):
        with tempfile.TemporaryDirectory() as folder:
            name, scores, length = part(peers, Path(folder))
        print(f"| {name} | {length} | {scores.ap50:.3f} |", flush=True)

    print("| Run | Test labels | Length | AP50 |\n| --- | --- | --- | --- |", flush=True)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(row, chosen))


if __name__ == "__main__":
    main()
