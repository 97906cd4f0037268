"""skytally beside YOLO26n and SAHI, on two cores, in one run."""

import csv
import json
import shutil
import tempfile
from pathlib import Path

import cv2
import numpy as np
from timing import DATA, SKYTALLY, detect_with_peak, median_s, run, start

import skytally
from skytally.simulation.car_park import draw_car_park
from skytally.sources.photos import read_photo

COPIES = 18


def sample_photo(folder):
    photo = DATA / "flights/brighton/full/DJI_0034.JPG"
    if not photo.exists():
        print(f"{photo} is missing, so a drawn car park stands in for it.")
        photo = folder / "drawn.jpg"
        cv2.imwrite(photo, cv2.resize(draw_car_park(60).rgb[..., ::-1], (4000, 2250)))
    return photo


def network(photo, peers, folder):
    rgb = read_photo(photo)
    frames = {
        "the photo": cv2.resize(rgb, (2560, 1440), interpolation=cv2.INTER_AREA),
        "a full car park": cv2.resize(draw_car_park(400).rgb, (2560, 1440)),
    }
    np.save(folder / "frame.npy", frames["the photo"])
    peer_ms = json.loads(run([*peers, "network", "frame.npy"], folder)[1])
    print("YOLO26n, 2560x1440: " + ", ".join(f"{n} {ms:.0f} ms" for n, ms in peer_ms.items()))
    detector = skytally.Detector(threads=2)
    for name, frame in frames.items():
        count = len(detector(frame))
        ours_ms = 1000 * median_s(lambda frame=frame: detector(frame), 21)
        ratio = min(peer_ms.values()) / ours_ms
        print(f"Detector, {name} ({count} found): {ours_ms:.0f} ms, {ratio:.1f}x the fastest")


def job(photo, peers, folder):
    run([*peers, "export", "640"], folder)
    (folder / "photos").mkdir()
    for copy in range(COPIES):
        shutil.copy(photo, folder / "photos" / f"{copy:02}.jpg")
    ours_s = median_s(lambda: run([*SKYTALLY, "detect", "photos", "-o", "out"], folder), 3)
    with (folder / "out/detections.csv").open() as file:
        per_photo = len(list(csv.DictReader(file))) / COPIES
    sahi_s, _ = run([*peers, "sahi", "photos"], folder)
    print(f"SAHI, {COPIES} photos: {sahi_s:.1f} s")
    print(f"skytally detect ({per_photo:g} found in each): {ours_s:.2f} s, {sahi_s / ours_s:.1f}x")


def limits(photo, peers, folder):
    print(f"skytally --help: {median_s(lambda: run([*SKYTALLY, '--help'], folder), 5):.2f} s")
    huge = np.tile(cv2.imread(photo), (4, 3, 1))[:8400, :12000]
    for name in ("huge.jpg", "huge.png"):
        cv2.imwrite(folder / name, huge)
        seconds, peak_gb = detect_with_peak([name, "--annotate"], folder)
        print(f"{name}, 100 megapixels: {seconds:.1f} s, {peak_gb:.2f} GB")


if __name__ == "__main__":
    print("The peers' weights are random: these are timings, and say nothing of accuracy.")
    peers, parts = start(__doc__, {part.__name__: part for part in (network, job, limits)})
    with tempfile.TemporaryDirectory() as name:
        photo = sample_photo(Path(name))
        for part in parts:
            part(photo, peers, Path(name))
