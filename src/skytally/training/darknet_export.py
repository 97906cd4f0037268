"""Write a Darknet network as ONNX, in the plain layout of an Ultralytics export."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from skytally.atomic import replacing
from skytally.training.darknet import Darknet


class _Plain(nn.Module):
    def __init__(self, network: Darknet) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        rows = self.network(images)
        return torch.cat((rows[..., :4], rows[..., 4:5] * rows[..., 5:]), 2).transpose(1, 2)


def save_darknet(path: Path, network: Darknet, class_names: Sequence[str]) -> None:
    stream: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        example = (torch.zeros(1, 3, *network.size_px[::-1]),)
        torch.onnx.export(
            _Plain(network).eval(),
            example,
            stream,
            dynamo=False,
            opset_version=17,
            input_names=["images"],
        )
    model = onnx.load_from_string(stream.getvalue())
    onnx.helper.set_model_props(
        model, {"task": "detect", "names": repr(dict(enumerate(class_names)))}
    )
    with replacing(path) as draft:
        draft.write_bytes(model.SerializeToString())
