"""A policy network of the user's own: building it, checking it, and calling it as the MLP is."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trpo_lab.errors import LabError, takes
from trpo_lab.rl.networks import Frozen
from trpo_lab.rl.observations import Encoder

# (observation shape, number of outputs) -> a module from (N, *shape) to (N, outputs)
Network = Callable[[Any, int], nn.Module]


class OwnNetwork:
    """Its features are what its last `nn.Linear` reads."""

    def __init__(self, network: Network, encoder: Encoder, n_outputs: int) -> None:
        shape = encoder.network_shape
        given = shape if isinstance(shape, dict) else f"(N, {', '.join(map(str, shape))})"
        wanted = f"a module that maps {given} to (N, {n_outputs})"
        if isinstance(network, nn.Module) or not takes(network, shape, n_outputs):
            raise LabError(
                f"network must be a function (obs_shape, n_outputs) that builds {wanted}."
            )
        module = network(shape, n_outputs)
        if not isinstance(module, nn.Module):
            raise LabError(f"network must build {wanted}, but it returned {module!r}.")
        self.module, self.encoder = module.eval().float(), encoder
        self.linears = [part for part in module.modules() if isinstance(part, nn.Linear)]
        try:
            out, features = self._call(self.module, torch.zeros(2, *encoder.shape).float())
        except RuntimeError as error:
            raise LabError(f"network must build {wanted}, but it raised: {error}") from error
        got = tuple(out.shape) if isinstance(out, Tensor) else f"a {type(out).__name__}"
        if got != (2, n_outputs):
            raise LabError(f"network must build {wanted}, but for N = 2 it gave {got}.")
        self.n_features = features.shape[1]
        self.trained = [name for name, p in module.named_parameters() if p.requires_grad]

    def at(self, weights: Sequence[Tensor], obs: Tensor) -> tuple[Tensor, Tensor]:
        # Buffers and frozen weights must follow the dtype of the rest.
        own = dict(self.module.named_parameters()) | dict(self.module.named_buffers())
        tensors = {name: x.to(obs.dtype) for name, x in own.items() if x.is_floating_point()}
        tensors |= zip(self.trained, weights, strict=True)
        return self._call(lambda x: torch.func.functional_call(self.module, tensors, (x,)), obs)

    def require_second_derivative(self) -> None:
        weights = [p for p in self.module.parameters() if p.requires_grad]
        out = self.at(weights, torch.ones(2, *self.encoder.shape).float())[0]
        try:
            if weights:
                grads = torch.autograd.grad(
                    (out**2).sum(), weights, create_graph=True, allow_unused=True
                )
                total: Any = sum(g.sum() for g in grads if g is not None)
                torch.autograd.grad(total, weights, allow_unused=True)
        except RuntimeError as error:
            raise LabError(
                f"torch cannot differentiate your network twice: {error}\n"
                'Change that layer, or train with fvp="finite_diff", which needs only gradients.'
            ) from error

    def frozen(self) -> Frozen:
        device = next(self.module.parameters(), torch.empty(0)).device

        @torch.no_grad()
        def outputs(obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            out, features = self._call(self.module, torch.from_numpy(obs).to(device))
            return out.numpy(force=True), features.numpy(force=True)

        return outputs

    def _call(self, module: Callable[[Any], Tensor], obs: Tensor) -> tuple[Tensor, Tensor]:
        read = [obs]

        def note(layer: nn.Module, args: tuple[Tensor, ...]) -> None:
            read[:] = args[:1] or read

        hooks = [layer.register_forward_pre_hook(note) for layer in self.linears]
        try:
            with _plain_attention():
                out = module(self.encoder.for_network(obs))
        finally:
            for hook in hooks:
                hook.remove()
        features = read[0] if len(read[0]) == len(obs) else obs
        return out, features.reshape(len(obs), -1)


@contextmanager
def _plain_attention() -> Iterator[None]:
    """The fused attention kernels have no second derivative. These switches rule the CPU too."""
    switches, kinds = vars(torch.backends.cuda), ("flash", "mem_efficient", "cudnn")
    on = [kind for kind in kinds if switches.get(f"{kind}_sdp_enabled", bool)()]
    for kind in on:
        switches[f"enable_{kind}_sdp"](False)
    try:
        yield
    finally:
        for kind in on:
            switches[f"enable_{kind}_sdp"](True)
