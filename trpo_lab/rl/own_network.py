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
_NO_PRODUCT = {
    "autograd": "torch cannot differentiate your network twice. Change the layer that is named "
    'below, or train with fvp="finite_diff", which needs only gradients.',
    "finite_diff": 'fvp="finite_diff" runs your network in float64. Does it call .float()?',
}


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
        try:
            module = network(shape, n_outputs)
            if not isinstance(module, nn.Module):
                raise LabError(f"network must build {wanted}, but it returned {module!r}.")
            self.module, self.encoder = module.eval().float(), encoder
            self.linears = [part for part in module.modules() if isinstance(part, nn.Linear)]
            out, features = self._call(self.module, self._samples(2))
        except (RuntimeError, TypeError, LookupError, AttributeError) as error:
            raise LabError(
                f"network must build {wanted}, but given the shape {shape} it raised: {error!r}"
            ) from error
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

    def require_product(self, fvp: str) -> None:
        """That this kind of Fisher-vector product can be taken through it."""
        weights, obs = [p for p in self.module.parameters() if p.requires_grad], self._samples(2)
        try:
            if fvp == "finite_diff":
                self.at([weight.double() for weight in weights], obs.double())
            elif weights:
                loss = (self.at(weights, obs)[0] ** 2).sum()
                grads = torch.autograd.grad(loss, weights, create_graph=True, allow_unused=True)
                total: Any = sum(g.sum() for g in grads if g is not None)
                torch.autograd.grad(total, weights, allow_unused=True)
        except RuntimeError as error:
            raise LabError(f"{_NO_PRODUCT[fvp]}\n{error}") from error

    @torch.no_grad()
    def oddity(self) -> str:
        """What keeps it from being a function of one observation, or ""."""
        obs = self._samples(16)
        changed = torch.cat([obs[:1], obs[1:] / 2])
        first, again, other = (self._call(self.module, x)[0] for x in (obs, obs, changed))
        if not torch.allclose(first, again, atol=1e-5, equal_nan=True):
            return "is random, so TRPO's steps will be refused. Does it call F.dropout?"
        if not torch.allclose(first[0], other[0], atol=1e-5, equal_nan=True):
            return "mixes the samples of a batch. Is batch_first=True missing, or a dim wrong?"
        return ""

    def _samples(self, n: int) -> Tensor:
        """From 0 to 1, as an image or a one-hot choice is."""
        return torch.linspace(0, 1, n * self.encoder.size).float().view(n, *self.encoder.shape)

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
