"""Whole surveys beside bare decoding and a tiled YOLO. Needs the data sets."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
from timing import DATA, SKYTALLY, median_s, run, start

NAMIE = DATA / "flights/namie.tif"


def brighton(peers, folder):
    photos = sorted(DATA.glob("flights/brighton/*.JPG"))
    with ThreadPoolExecutor(2) as pool:
        decode_s = median_s(lambda: list(pool.map(cv2.imread, photos)), 5)
    ours_s = median_s(lambda: run([*SKYTALLY, "detect", *photos, "-o", "out"], folder), 5)
    print(
        f"brighton: {ours_s:.2f} s; decoding {decode_s:.2f} s;"
        f" 4x that plus 2 s is {4 * decode_s + 2:.2f} s"
    )


def namie(peers, folder):
    run([*peers, "export", "640"], folder)
    peer_s, _ = run([*peers, "tiles", NAMIE], folder)
    ours_s = median_s(lambda: run([*SKYTALLY, "detect", NAMIE, "-o", "out"], folder), 3)
    print(f"namie.tif: {ours_s:.2f} s; YOLO26n tile by tile {peer_s:.2f} s, {peer_s / ours_s:.1f}x")


if __name__ == "__main__":
    print("The peers' weights are random: these are timings, and say nothing of accuracy.")
    peers, parts = start(__doc__, {part.__name__: part for part in (brighton, namie)})
    with tempfile.TemporaryDirectory() as name:
        for part in parts:
            part(peers, Path(name))
