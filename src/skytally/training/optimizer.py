"""Muon for the hidden layers' matrices and Adam for the rest, with state that is plain tensors."""

import torch
from torch import Tensor

from skytally.training.network import Network

MOMENTUM = 0.95
SQUARE_MOMENTUM = 0.99
WEIGHT_DECAY = 0.06
# Brings an orthogonal update to the typical size of Adam's, so that both take one rate.
MUON_RMS = 0.2
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring the singular values near 1.

    `torch.optim.Muon` takes only 2-D weights and always uses bfloat16, which crawls on many
    CPUs. This iterates in float32 on the small Gram matrix instead.
    """
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    a, b, c = _NEWTON_SCHULZ
    factor = None
    for remaining in reversed(range(5)):
        step = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        step.diagonal().add_(a)
        factor = step if factor is None else step @ factor
        if remaining:
            gram = step @ gram @ step
    assert factor is not None
    return factor @ matrix


class Optimizer:
    def __init__(self, network: Network) -> None:
        self._parameters = dict(network.named_parameters())
        self.state: dict[str, Tensor] = {}
        for name, parameter in self._parameters.items():
            self.state[f"mean.{name}"] = torch.zeros_like(parameter)
            if parameter.ndim < 2 or name.startswith(("propose", "box", "classify")):
                self.state[f"square.{name}"] = torch.zeros_like(parameter)

    @torch.no_grad()
    def step(self, rate: float, step_count: int) -> None:
        """Apply and clear the gradients; `step_count` includes this step."""
        for name, parameter in self._parameters.items():
            gradient, parameter.grad = parameter.grad, None
            if gradient is None:
                continue
            mean = self.state[f"mean.{name}"].lerp_(gradient, 1 - MOMENTUM)
            square = self.state.get(f"square.{name}")
            if square is None:
                matrix = gradient.lerp_(mean, MOMENTUM).reshape(len(gradient), -1)
                update = orthogonalise(matrix).reshape(parameter.shape)
                size = MUON_RMS * max(matrix.shape) ** 0.5
                parameter.mul_(1 - rate * WEIGHT_DECAY).add_(update, alpha=-rate * size)
            else:
                square.lerp_(gradient.square(), 1 - SQUARE_MOMENTUM)
                spread = (square / (1 - SQUARE_MOMENTUM**step_count)).sqrt_().add_(1e-8)
                parameter.addcdiv_(mean, spread, value=-rate / (1 - MOMENTUM**step_count))
