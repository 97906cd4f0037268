"""Whole surveys beside bare decoding and a tiled YOLO, and how they grow. Needs the data sets."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.windows import Window
from timing import DATA, SKYTALLY, detect_with_peak, median_s, run, start

import skytally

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


def huge_raster(peers, folder):
    with rasterio.open(NAMIE) as source:
        piece, crs, transform = (
            source.read(window=Window(2000, 1200, 4096, 2048)),
            source.crs,
            source.transform,
        )
    for layout, options in (("tiles", {"tiled": True}), ("strips", {"blockysize": 16})):
        options |= {"compress": "jpeg", "photometric": "ycbcr", "bigtiff": "yes"}
        with rasterio.open(
            folder / "huge.tif", "w", "GTiff", 45056, 45056, 3, crs, transform, "uint8", **options
        ) as huge:
            for top in range(0, 45056, 2048):
                huge.write(np.tile(piece, 11), window=Window(0, top, 45056, 2048))
        seconds, peak_gb = detect_with_peak(["huge.tif"], folder)
        count = json.loads((folder / "out/summary.json").read_text())["vehicles"]
        print(f"2 gigapixels in {layout}, {count} vehicles: {seconds:.0f} s, {peak_gb:.2f} GB")


def many_photos(peers, folder):
    flight, first_s = skytally.Flight(height_m=35, width_px=800), None
    for vehicles in (440, 5700):
        made = skytally.simulate(folder / "made", vehicles=vehicles, flight=flight)
        seconds, peak_gb = detect_with_peak([made.flight], folder)
        count = json.loads((folder / "out/summary.json").read_text())["vehicles"]
        first_s = first_s or seconds / made.frame_count
        print(
            f"{made.frame_count} photos, {count} of {vehicles} cars:"
            f" {seconds:.1f} s, {peak_gb:.2f} GB,"
            f" {seconds / made.frame_count / first_s:.2f}x the first's time for each photo"
        )


if __name__ == "__main__":
    print("The peers' weights are random: these are timings, and say nothing of accuracy.")
    peers, parts = start(
        __doc__, {part.__name__: part for part in (brighton, namie, huge_raster, many_photos)}
    )
    with tempfile.TemporaryDirectory() as name:
        for part in parts:
            part(peers, Path(name))
