"""A Darknet network from its sections, with the weights of a `.weights` file."""

import struct
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from skytally.errors import InputError
from skytally.training.darknet_files import Section

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "leaky": lambda: nn.LeakyReLU(0.1, inplace=True),
    "linear": nn.Identity,
    "relu": nn.ReLU,
    "logistic": nn.Sigmoid,
    "mish": nn.Mish,
    "swish": nn.SiLU,
}
# Later forks add these, and ignoring one would give wrong boxes rather than an error.
_UNSUPPORTED = {"new_coords": "0", "dilation": "1", "antialiasing": "0", "tree": "", "coords": "4"}
_MAX_FILTERS = 16_384


class Head(nn.Module):
    """A `[region]` or `[yolo]` layer. Gives (B, N, 5 + classes), with boxes in pixels."""

    def __init__(self, section: Section, channels: int, stride_px: float) -> None:
        super().__init__()
        self.kind, self.stride_px = section.kind, stride_px
        self.class_count = section.integer("classes")
        self.is_softmax = section.kind == "region" and bool(section.integer("softmax", 0))
        self.centre_gain = float(section.options.get("scale_x_y", 1))
        anchors = torch.tensor(section.numbers("anchors")).reshape(-1, 2)
        if "mask" in section.options:
            anchors = anchors[[int(number) for number in section.numbers("mask")]]
        self.anchors_px = anchors * (stride_px if section.kind == "region" else 1)
        if channels != len(anchors) * (5 + self.class_count):
            raise ValueError(f"{len(anchors)} anchors of its classes do not fit {channels} filters")

    def by_anchor(self, features: Tensor) -> Tensor:
        """(B, rows, columns, anchors, 5 + classes)."""
        batch, _, rows, columns = features.shape
        return features.permute(0, 2, 3, 1).reshape(batch, rows, columns, len(self.anchors_px), -1)

    def boxes_px(self, raw: Tensor) -> Tensor:
        """Centres and sizes, from `by_anchor`."""
        lines = torch.arange(raw.shape[2]), torch.arange(raw.shape[1])
        cells = torch.stack(torch.meshgrid(*lines, indexing="xy"), 2)[:, :, None].to(raw)
        centre = (raw[..., :2].sigmoid() - 0.5) * self.centre_gain + 0.5 + cells
        return torch.cat(
            (centre * self.stride_px, raw[..., 2:4].exp() * self.anchors_px.to(raw)), 4
        )

    def classes(self, logit: Tensor) -> Tensor:
        return logit.softmax(-1) if self.is_softmax else logit.sigmoid()

    def forward(self, features: Tensor) -> Tensor:
        raw = self.by_anchor(features)
        parts = (self.boxes_px(raw), raw[..., 4:5].sigmoid(), self.classes(raw[..., 5:]))
        return torch.cat(parts, 4).flatten(1, 3)


class Reorg(nn.Module):
    """YOLOv2's passthrough, which mixes places and channels as no ordinary layer does."""

    def forward(self, features: Tensor) -> Tensor:
        batch, channels, rows, columns = features.shape
        parts = features.reshape(batch, channels // 4, rows, 2, columns, 2).permute(
            0, 3, 5, 1, 2, 4
        )
        return parts.reshape(batch, 4 * channels, rows // 2, columns // 2)


def _convolution(section: Section, inputs: int) -> nn.Sequential:
    filters, size = section.integer("filters"), section.integer("size", 1)
    activation, has_norm = (
        section.options.get("activation", "logistic"),
        section.integer("batch_normalize", 0),
    )
    if activation not in _ACTIVATIONS or not (0 < filters <= _MAX_FILTERS and 0 < size < 32):
        raise ValueError(
            f"{filters} filters of size {size} with activation {activation} are not supported"
        )
    padding = size // 2 if section.integer("pad", 0) else section.integer("padding", 0)
    stride, groups = section.integer("stride", 1), section.integer("groups", 1)
    convolution = nn.Conv2d(
        inputs, filters, size, stride, padding, groups=groups, bias=not has_norm
    )
    norm = nn.BatchNorm2d(filters, eps=1e-6) if has_norm else nn.Identity()
    return nn.Sequential(convolution, norm, _ACTIVATIONS[activation]())


@torch.no_grad()
def _expect_background(before_head: nn.Module, anchor_count: int) -> None:
    """Untrained at even odds, thousands of empty cells would swamp the first steps."""
    for layer in before_head.children():
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            layer.bias.view(anchor_count, -1)[:, 4] = -4.5


class Darknet(nn.Module):
    """Takes (B, 3, H, W) RGB from 0 to 1, and gives all its heads' rows end to end."""

    def __init__(self, sections: Sequence[Section], source: str = "the network") -> None:
        super().__init__()
        self.layers, self._sections = nn.ModuleList(), sections[1:]
        self._reads: list[list[int]] = []
        self._shapes: list[tuple[int, float]] = [
            (3, 1)
        ]  # channels and stride; the image's come first
        for number, section in enumerate(sections):
            try:
                if number:
                    self._add(section)
                else:
                    self.size_px = section.integer("width"), section.integer("height")
            except (KeyError, ValueError, IndexError, RuntimeError) as error:
                cause = f"it needs {error}" if isinstance(error, KeyError) else error
                raise InputError(
                    source, f"line {section.line}, [{section.kind}]: {cause}"
                ) from error
        self._pool_before_activating()

    def _pool_before_activating(self) -> None:
        """A rising function commutes with a maximum, and after it has a quarter of the work."""
        readers = Counter(row for reads in self._reads for row in reads)
        for number, (before, layer) in enumerate(pairwise(list(self.layers)), 1):
            is_leaky = isinstance(before, nn.Sequential) and isinstance(before[-1], nn.LeakyReLU)
            if is_leaky and isinstance(layer, nn.MaxPool2d) and readers[number] == 1:
                self.layers[number] = nn.Sequential(layer, nn.LeakyReLU(0.1))
                before[-1] = nn.Identity()  # type: ignore[operator]

    def _add(self, section: Section) -> None:
        for key, default in _UNSUPPORTED.items():
            if section.options.get(key, default) != default:
                raise ValueError(f"{key}={section.options[key]} is not supported")
        kind, here = section.kind, len(self.layers)
        named = (
            section.numbers("layers" if kind == "route" else "from")
            if kind in ("route", "shortcut")
            else []
        )
        reads = [int(here + n if n < 0 else n) + 1 for n in named] + [here] * (kind != "route")
        if not all(0 <= row <= here for row in reads):
            raise ValueError("it refers to a layer that is not before it")
        (channels, stride), step = self._shapes[reads[0]], section.integer("stride", 1)
        layer: nn.Module = nn.Identity()
        if kind == "convolutional":
            layer, channels, stride = (
                _convolution(section, channels),
                section.integer("filters"),
                stride * step,
            )
        elif kind == "maxpool":
            size = section.integer("size", step)
            layer, stride = nn.MaxPool2d(size, step, ceil_mode=size == step == 2), stride * step
            if not size == step == 2:  # There rounding up does what padding would, without a copy.
                pad = nn.ConstantPad2d(((size - 1) // 2, size // 2) * 2, -torch.inf)
                layer = nn.Sequential(pad, layer)
        elif kind == "upsample":
            layer, stride = (
                nn.Upsample(scale_factor=section.integer("stride", 2)),
                stride / section.integer("stride", 2),
            )
        elif kind == "reorg" and step == 2:
            layer, channels, stride = Reorg(), 4 * channels, 2 * stride
        elif kind == "route":
            channels = sum(self._shapes[row][0] for row in reads) // section.integer("groups", 1)
        elif kind == "shortcut":
            layer = _ACTIVATIONS[section.options.get("activation", "linear")]()
        elif kind in ("region", "yolo"):
            layer = Head(section, channels, stride)
            _expect_background(self.layers[-1], len(layer.anchors_px))
        else:
            raise ValueError("this kind of layer is not supported")
        self.layers.append(layer)
        self._reads.append(reads)
        self._shapes.append((channels, stride))

    def channels_after(self, layer_count: int) -> int:
        return self._shapes[layer_count][0]

    def run(
        self, images: Tensor, layer_count: int | None = None
    ) -> tuple[Tensor, list[tuple[Head, Tensor]]]:
        """The output of the first layers, or of all; and the heads among them, with inputs."""
        outputs, heads = [images], []
        steps = zip(self.layers, self._sections, self._reads, strict=True)
        for layer, section, reads in islice(steps, layer_count):
            inputs = [outputs[row] for row in reads]
            if section.kind == "route":
                groups, group = section.integer("groups", 1), section.integer("group_id", 0)
                inputs = [torch.cat([one.chunk(groups, 1)[group] for one in inputs], 1)]
            if isinstance(layer, Head):
                heads.append((layer, inputs[0]))
            outputs.append(
                inputs[0] if isinstance(layer, Head) else layer(sum(inputs[1:], inputs[0]))
            )
        return outputs[-1], heads

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([head(features) for head, features in self.run(images)[1]], 1)

    def stored_tensors(self) -> Iterator[list[Tensor]]:
        """Each convolution's, in the order of a `.weights` file."""
        for layer, section in zip(self.layers, self._sections, strict=True):
            if section.kind == "convolutional":
                convolution, norm, _ = layer.children()
                first = (
                    (norm.bias, norm.weight, norm.running_mean, norm.running_var)
                    if convolution.bias is None
                    else (convolution.bias,)
                )
                yield [*first, convolution.weight]  # type: ignore[list-item]

    @torch.no_grad()
    def load_weights(self, path: Path, may_be_partial: bool = False) -> None:
        """A partial file, such as a backbone's, must end where a layer does."""
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError.from_os(path, error) from error
        major, minor = struct.unpack("<2i", content[:8].ljust(8))
        header_bytes = 20 if 10 * major + minor >= 2 else 16
        ends = np.cumsum([sum(tensor.numel() for tensor in own) for own in self.stored_tensors()])
        count = (len(content) - header_bytes) / 4
        if count != ends[-1] and not (may_be_partial and count in ends):
            layer = int(np.searchsorted(ends, count))
            place = (
                f"ends in convolution {layer + 1} of {len(ends)}"
                if count < ends[-1]
                else "has more"
            )
            raise InputError(
                path,
                f"the network needs {ends[-1]} numbers; this file {place} ({max(count, 0):.0f})",
            )
        numbers, start = np.frombuffer(content, "<f4", offset=header_bytes), 0
        for tensor in (tensor for own in self.stored_tensors() for tensor in own):
            if start < count:
                tensor.copy_(
                    torch.tensor(numbers[start : start + tensor.numel()]).reshape(tensor.shape)
                )
            start += tensor.numel()
