import json

import numpy as np
import pytest
import rasterio
from pycocotools.coco import COCO
from support import save_photo

import skytally
from skytally.boxes.oriented import oriented_from_corners
from skytally.labels import checks
from skytally.labels.anchors import cluster, elbow
from skytally.labels.reading import read_labels, with_classes


def only_set(path, folder, images=None):
    (labels,) = read_labels(path, images, folder).values()
    return labels


# The counts and first boxes can be read off each file's text.
@pytest.mark.parametrize(
    ("name", "image", "count", "class_name", "xyxy"),
    [
        ("dota", "P1888.png", 64, "small-vehicle", (674, 375, 684, 395)),
        ("ucas-aod", "P0001.png", 19, "car", (276.4, 38.2, 330.9, 102.3)),
        ("vedai/per-image", "00001100_co.png", 4, "car", (482, 83, 516, 124)),
        ("vedai/one-file/annotation1024.txt", "00001100_co.png", 4, "car", (482, 83, 516, 124)),
        ("visdrone", "0000001_02999_d_0000005.jpg", 127, "car", (871, 572, 925, 664)),
        ("voc", "2_16.jpg", 7, "car", (309, 9, 357, 105)),
        ("voc-rotated", "0_110_90_0_08549.jpg", 9, "car", (322.4, 246, 412.2, 320.1)),
        ("yolo", "MOS74.png", 25, "car", (244.5, 300.3, 281.4, 328.4)),
        ("cowc", "image9.png", 178, "car", None),
        ("coco", "396.jpg", 5, "vehicle", None),
    ],
)
def test_each_real_sample(tmp_path, data, name, image, count, class_name, xyxy):
    labels = only_set(data / "label-formats" / name, tmp_path)
    (own,) = (one for one in labels.images if one.path.name == image)
    assert (len(own.xyxy), own.class_name[0], own.path.exists()) == (
        count,
        class_name,
        name != "cowc",
    )
    assert xyxy is None or own.xyxy[0] == pytest.approx(xyxy, abs=0.1)


@pytest.mark.parametrize("kind", ["coco", "yolo", "yolo-obb", "dota", "voc"])
@pytest.mark.parametrize("name", ["dota", "visdrone", "voc-rotated", "vedai/per-image"])
def test_a_round_trip(tmp_path, data, kind, name):
    (before,) = only_set(data / "label-formats" / name, tmp_path).images
    (folder,) = skytally.convert_labels(
        data / "label-formats" / name, tmp_path, format=kind
    ).written
    (after,) = only_set(folder, tmp_path).images
    assert after.class_name.tolist() == before.class_name.tolist()
    assert after.path.read_bytes() == before.path.read_bytes()
    np.testing.assert_allclose(after.xyxy.clip(0), before.xyxy.clip(0), atol=0.51)
    if kind not in ("yolo", "voc") and name != "visdrone":
        np.testing.assert_allclose(after.corners, before.corners, atol=0.06)


def test_detections_come_back_as_labels_and_are_never_overwritten(tmp_path, car_park, command):
    for name in ("a/x.png", "b/x.png"):
        save_photo(tmp_path / "in" / name, car_park.rgb)
    for _ in range(2):
        assert command("detect", "in", "-o", "in/out", "--format", "coco,yolo-obb").returncode == 0
    assert len(COCO(tmp_path / "in/out/labels-coco-2/labels.json").getImgIds()) == 2
    assert (
        skytally.evaluate(tmp_path / "in/out/labels-yolo-obb", tmp_path / "scores").all_as_one.ap50
        > 0.99
    )


def write_yolo(folder, split, stem, text, level=0):
    save_photo(folder / split / "images" / f"{stem}.png", np.full((50, 100, 3), level, np.uint8))
    (folder / split / "labels").mkdir(exist_ok=True)
    if text is not None:
        (folder / split / "labels" / f"{stem}.txt").write_text(text)


def test_a_roboflow_set_and_what_is_wrong_with_it(tmp_path):
    (tmp_path / "data.yaml").write_text(
        "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [Car, van]\n"
    )
    write_yolo(tmp_path, "train", "a", "1 .5 .5 .2 .4\r\n\r\n0 .5 .5 0 .4\n0 1.3 .5 .1 .1\n")
    write_yolo(tmp_path, "train", "empty", None, 1)
    write_yolo(tmp_path, "valid", "copy", "0 .5 .5 .2 .4")
    write_yolo(tmp_path, "valid", "broken", "0 .5 .5 .2 .4\n2 .5 .5 .2 .4", 2)
    sets = read_labels(tmp_path, None, tmp_path)
    assert [(len(one.images), one.is_validation) for one in sets.values()] == [
        (2, False),
        (1, True),
    ]
    assert str(sets["val"].failed[0]).endswith(
        "broken.txt: line 2: class 2 is not one of the 2 that are named"
    )
    chosen = with_classes(list(sets.values()), "car, VAN=car")
    (mended,), faults = checks.without_faults(
        chosen, {i.path: (100, 50) for s in chosen for i in s.images}
    )
    assert (mended.images[0].xyxy.tolist(), list(mended.images[0].class_name)) == (
        [[40, 15, 60, 35]],
        ["car"],
    )
    assert faults.keys() == {checks.EMPTY, checks.OUTSIDE, checks.IN_BOTH}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "0 .5 .5 .2\n", "line 1: 4 numbers"),
        ("a.txt", "\ncar .5 .5 .2 .2\n", "line 2: 'car' is not a number"),
        ("a.txt", "0 0,5 0,5 0,2 0,2\n", "line 1: 9 numbers"),
        ("a.xml", "<annotation><object><name>a</name><bndbox/></object></annotation>", "object 1"),
    ],
)
def test_a_malformed_label_is_named_with_its_place(tmp_path, name, text, cause):
    save_photo(tmp_path / "a.png", np.zeros((9, 9, 3), np.uint8))
    (tmp_path / name).write_text(text)
    with pytest.raises(skytally.InputError, match=f"{name}: {cause}"):
        read_labels(tmp_path, None, tmp_path)


def test_mapped_vehicles_over_their_raster_are_labels(tmp_path, car_park):
    transform = rasterio.Affine(1 / 14, 0, 5e5, 0, -1 / 14, 5e6)
    with rasterio.open(
        tmp_path / "a.tif",
        "w",
        "GTiff",
        *car_park.rgb.shape[1::-1],
        3,
        "EPSG:32632",
        transform,
        "uint8",
    ) as file:
        file.write(car_park.rgb.transpose(2, 0, 1))
    skytally.detect(tmp_path / "a.tif", tmp_path / "out", report=False)
    (chip,) = only_set(tmp_path / "out/vehicles.geojson", tmp_path, tmp_path / "a.tif").images
    centres = (chip.xyxy[:, :2] + chip.xyxy[:, 2:]) / 2
    assert np.linalg.norm(car_park.cars[:, None, :2] - centres, axis=2).min(1).max() < 4
    np.testing.assert_array_equal(chip.read(), car_park.rgb)


def test_a_turned_voc_box_lies_along_its_angle(tmp_path):
    box = "<robndbox><cx>50</cx><cy>50</cy><w>40</w><h>10</h><angle>0.5236</angle></robndbox>"
    (tmp_path / "a.xml").write_text(
        f"<annotation><object><name>a</name>{box}</object></annotation>"
    )
    (image,) = only_set(tmp_path, tmp_path).images
    assert oriented_from_corners(image.corners)[0] == pytest.approx((50, 50, 40, 10, 120), abs=0.01)


@pytest.mark.parametrize("seeding", ["kmeans", "kmeans++"])
def test_anchors_find_three_kinds_of_box(seeding):
    true = np.array([[10, 20], [40, 18], [90, 100]])
    sizes = true.repeat(200, 0) * np.random.default_rng(0).lognormal(0, 0.05, (600, 2))
    np.testing.assert_allclose(cluster(sizes, 3, seeding).sizes_px, true, rtol=0.02)
    assert elbow([cluster(sizes, count, seeding).mean_iou for count in range(1, 9)]) == 3


def test_the_anchors_command(tmp_path, data, command, open_page):
    assert (
        "kmeans++: mean IoU"
        in command("anchors", data / "label-formats/dota", "-o", "out", "--k", 4).stdout
    )
    assert (
        len(
            json.loads((tmp_path / "out/summary.json").read_text())["anchors"]["kmeans"]["sizes_px"]
        )
        == 4
    )
    assert open_page(tmp_path / "out/report.html").locator("tr").count() == 3
