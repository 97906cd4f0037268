"""The shipped model on the test sets, as int8 and as float. Never choose settings by these."""

import tempfile
from pathlib import Path

from timing import DATA

import skytally
from skytally.detection.model import SHIPPED_WEIGHTS, ModelSettings
from skytally.training.export import export_graph, save_model
from skytally.training.storage import load_weights

VEHICLES = DATA / "vehicles"
SETS = ("cowc", "vedai", "ucas-aod", "cats-street", "cadot", "hit-uav-thermal", "visdrone")
CENTRE_PX = {"cowc": 16}  # Its labels are points.


def main():
    with tempfile.TemporaryDirectory() as folder:
        network, class_names = load_weights(SHIPPED_WEIGHTS)
        float_model = Path(folder, "float.onnx")
        save_model(float_model, export_graph(network, None), ModelSettings(tuple(class_names), 0.5))
        print("| Set | Labels | AP50 | 95% interval | AP50 as float | Recall | Precision |")
        print("| --- | --- | --- | --- | --- | --- | --- |")
        for name in SETS:
            labels, centre_px = VEHICLES / name / "test.json", CENTRE_PX.get(name)
            int8, as_float = (
                skytally.evaluate(labels, folder, model=model, centre_px=centre_px, report=False)
                for model in (None, float_model)
            )
            scores, (low, high) = int8.all_as_one, int8.ap50_interval
            print(
                f"| {name} | {scores.labels} | {scores.ap50:.3f} | {low:.2f} to {high:.2f}"
                f" | {as_float.all_as_one.ap50:.3f} | {scores.recall:.2f}"
                f" | {scores.precision:.2f} |"
            )
        empty = skytally.detect(
            VEHICLES / "no-vehicles", f"{folder}/empty", report=False
        ).detections
        print(f"\nFalse alarms on {len(empty)} crops: {sum(map(len, empty.values()))}")


if __name__ == "__main__":
    main()
