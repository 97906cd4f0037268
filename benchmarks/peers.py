"""Time the peers, in their own environment. Their weights are random, which suits timing only.

Run from a scratch folder. The last line printed is JSON.
"""

import itertools
import json
import os
import statistics
import sys
import time
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ORT_DISABLE_TELEMETRY": "1"}
# OpenVINO reads its consent from a file in the home folder, so it gets a home that says no.
os.environ["HOME"] = os.environ["YOLO_CONFIG_DIR"] = os.getcwd()
Path("intel").mkdir(exist_ok=True)
Path("intel/openvino_telemetry").write_text("0")

THREADS = 2


def median_ms(work, repeats=9):
    work()
    times_ms = []
    for _ in range(repeats):
        started_s = time.perf_counter()
        work()
        times_ms.append(1000 * (time.perf_counter() - started_s))
    return statistics.median(times_ms)


def export(*size_px):
    from ultralytics import YOLO

    YOLO("yolo26n.yaml").save("yolo26n-random.pt")
    return str(YOLO("yolo26n-random.pt").export(format="onnx", imgsz=list(map(int, size_px))))


def network(array_path):
    """Milliseconds for YOLO26n's forward pass alone: no resizing and no conversion of pixels."""
    import nncf
    import numpy as np
    import onnxruntime
    import openvino
    import torch
    from ultralytics import YOLO

    batch = np.ascontiguousarray(np.load(array_path).transpose(2, 0, 1)[None], np.float32) / 255
    exported = export(*batch.shape[2:])
    module = YOLO("yolo26n-random.pt").model.float().fuse().eval()
    torch.set_num_threads(THREADS)
    with torch.inference_mode():
        times_ms = {"torch": median_ms(lambda: module(torch.from_numpy(batch)), 3)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(exported, options)
    times_ms["ONNX Runtime"] = median_ms(lambda: session.run(None, {"images": batch}), 3)
    core = openvino.Core()
    graph = core.read_model(exported)
    preset = nncf.QuantizationPreset.MIXED
    quantized = nncf.quantize(graph, nncf.Dataset([batch]), subset_size=1, preset=preset)
    for name, model in (("OpenVINO", graph), ("OpenVINO int8", quantized)):
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": THREADS}
        compiled = core.compile_model(model, "CPU", settings)
        times_ms[name] = median_ms(lambda compiled=compiled: compiled(batch, share_inputs=True))
    return times_ms


def sahi(folder):
    """The whole job, as SAHI's guide has it. The caller times the process."""
    import torch
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained("ultralytics", "yolo26n-random.pt", device="cpu")
    model.model.predict(torch.zeros(1, 3, 64, 64), verbose=False)
    torch.set_num_threads(THREADS)  # Ultralytics leaves a core idle when it first predicts.
    slices = {"slice_height": 640, "slice_width": 640, "verbose": 0}
    overlap = {"overlap_height_ratio": 0.2, "overlap_width_ratio": 0.2}
    photos = sorted(Path(folder).iterdir())
    for photo in photos:
        get_sliced_prediction(str(photo), model, **slices, **overlap)
    return {"photos": len(photos)}


def tiles(raster_path):
    """GeoDeep's way: an ONNX file on each window, with 5% overlap. The caller times the process."""
    import numpy as np
    import onnxruntime
    import rasterio
    from rasterio.windows import Window

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession("yolo26n-random.onnx", options)
    with rasterio.open(raster_path) as raster:
        starts = [[*range(0, side - 640, 608), side - 640] for side in raster.shape]
        for top, left in itertools.product(*starts):
            window = Window(left, top, 640, 640)
            pixels = raster.read([1, 2, 3], window=window, boundless=True, fill_value=0)
            session.run(None, {"images": pixels[None].astype(np.float32) / 255})
    return {"windows": len(starts[0]) * len(starts[1])}


if __name__ == "__main__":
    print(
        "\n"
        + json.dumps(
            {job.__name__: job for job in (export, network, sahi, tiles)}[sys.argv[1]](sys.argv[2])
        )
    )
