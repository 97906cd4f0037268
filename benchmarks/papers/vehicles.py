"""Paper A: YOLOv3 plain, with k-means++ anchors, and with Soft-NMS too."""

import functools

import numpy as np
from timing import DATA

from papers.runs import Size, spread, summary_of, table, verdict
from skytally.detection.detector import Detector
from skytally.labels import scoring
from skytally.labels.coco import read_coco
from skytally.labels.split import split_by_scene

VEHICLES = DATA / "vehicles"
TRAINING = ("visdrone", "cadot", "kit-ais", "nwpu-vhr10", "junkyard", "hit-uav-thermal")
CUT, FULL = Size(0.125, 16, 2000, "muon", 224), Size(1, 64, 10_000, "sgd")
# Each row's anchors and suppression.
METHODS = {
    "YOLOv3": ("darknet", "hard"),
    "With k-means++": ("kmeans++", "hard"),
    "With Soft-NMS too": ("kmeans++", "gaussian"),
}
# Test sets, the distance that matches centres where labels are points, and the paper's AP,
# recall and precision for each row that it has.
TABLES = {
    "Table 6: the sets trained on": (
        ("visdrone", "cadot", "hit-uav-thermal"),
        None,
        ["92.0, 94.2, 99.7", "96.3, 97.7, 99.8", "97.5, 98.7, 99.7"],
    ),
    "Table 7: COWC": (("cowc",), 16, ["65.9, 82.2, 75.1", "", "69.1, 83.8, 77.9"]),
    "Table 8: VEDAI": (("vedai",), None, ["60.2, 77.2, 72.6", "", "71.2, 80.7, 83.5"]),
    "Table 9: UCAS-AOD": (("ucas-aod",), None, ["64.4, 72.8, 78.4", "", "68.5, 76.5, 79.6"]),
}
PAPER_BY_STEP = {
    "darknet": (83.2, 86.7, 89.1, 92.0, 91.9, 91.9, 90.2, 90.9, 91.5, 91.5),
    "kmeans++": (86.3, 89.6, 93.6, 96.4, 97.2, 97.5, 96.6, 97.1, 93.1, 94.5),
}


def _folder(work, anchors, seed):
    return work / f"yolov3-{anchors}-{seed}"


def commands(work, size, seeds):
    labels = [VEHICLES / name / "train.json" for name in TRAINING]
    common = ["train", *labels, "--recipe=yolov3-uav", f"--side={size.side_px}", *size.options()]
    with_sgd = {work / "yolov3-sgd": [*common, "--optimizer=sgd"]} if size == CUT else {}
    return {
        _folder(work, anchors, seed): [*common, f"--anchors={anchors}", f"--seed={seed}"]
        for seed in seeds
        for anchors in PAPER_BY_STEP
    } | with_sgd


def _matches(detector, images, centre_px=None):
    rule = scoring.Rule(centre_px=centre_px)
    return [scoring.match(image, detector(image.read()), rule) for image in images]


@functools.cache
def _detector_and_score(model, suppression):
    """Each way of suppressing gets the threshold that counts best with it on validation scenes."""
    detector = Detector(model=model, suppression=suppression)
    score, detector.score = detector.score, detector.model.lowest_score
    if detector.suppression != detector.model.suppression:
        _, aside = split_by_scene([read_coco(VEHICLES / name / "train.json") for name in TRAINING])
        images = [image for one in aside for image in one.images]
        score = scoring.best_counting_score(_matches(detector, images))
    return detector, score


def _scores(model, suppression, names, centre_px):
    detector, score = _detector_and_score(model, suppression)
    images = [image for name in names for image in read_coco(VEHICLES / name / "test.json").images]
    return scoring.summarise(_matches(detector, images, centre_px), score)


def measure(work, seeds):
    by_step = []
    for anchors, paper in PAPER_BY_STEP.items():
        runs = [summary_of(_folder(work, anchors, seed))["validations"] for seed in seeds]
        ours = [spread([run[part]["ap50"] for run in runs]) for part in range(len(runs[0]))]
        name = "Darknet's anchors" if anchors == "darknet" else "k-means++"
        by_step += [[f"{name}, the paper", *paper], [f"{name}, here", *ours]]
    if (work / "yolov3-sgd").exists():
        ours = [spread([one["ap50"]]) for one in summary_of(work / "yolov3-sgd")["validations"]]
        by_step.append(["k-means++, here with the paper's SGD, one seed", *ours])
    tables, ap50s = {}, {}
    for title, (names, centre_px, papers) in TABLES.items():
        scores = {
            method: [
                _scores(_folder(work, anchors, seed) / "model.onnx", way, names, centre_px)
                for seed in seeds
            ]
            for method, (anchors, way) in METHODS.items()
        } | {"skytally's shipped model": [_scores(None, None, names, centre_px)]}
        measures = ("ap50", "recall", "precision", "omission", "fall_out")
        rows = [
            [method, paper, *(spread([getattr(one, key) for one in own]) for key in measures)]
            for (method, own), paper in zip(scores.items(), [*papers, ""], strict=True)
        ]
        header = ["", "The paper's AP, recall, precision", "AP", "Recall", "Precision"]
        tables[title] = table([*header, "Omission", "Fall-out"], rows)
        ap50s[title] = np.array([[one.ap50 for one in scores[method]] for method in METHODS])
    own, *others = ap50s.values()
    plain, _, improved = np.mean(others, axis=0)
    return {
        "by_step": table(["Share of the steps", *(f"{n}0%" for n in range(1, 11))], by_step),
        "tables": tables,
        "verdicts": [
            verdict("k-means++ in Table 6", own[0], own[1], "+4.3"),
            verdict("Soft-NMS in Table 6", own[1], own[2], "+1.2"),
            verdict("both, as a mean over Tables 7 to 9,", plain, improved, "+6.1"),
        ],
    }
