"""How a case's numbers become arguments, and what is noted during the call."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Bernoulli, Categorical, Distribution, Independent, Normal
from torch.overrides import TorchFunctionMode

from trpo_lab.homework.exercise import Behaviour

MAX_CALLS = 500


class EndlessLoop(BaseException):
    """Not an Exception, so that a student's own `except Exception` cannot swallow it."""


class TooCostly(BaseException):
    """Ends a call that would not finish on a real policy."""


class Probe:
    """The arguments of one call. Subclasses fill in `args`, by name and in order."""

    def __init__(self, inputs: dict[str, Any], dtype: torch.dtype, seen: Behaviour) -> None:
        self.inputs, self.dtype, self.seen = inputs, dtype, seen
        self.options = inputs.get("options", {})
        self.watched: dict[str, Tensor] = {}  # must come back unchanged
        self.leaves: dict[str, Tensor] = {}  # the result must be differentiable in these
        self.calls = 0
        self.args = self.arguments()

    def arguments(self) -> dict[str, Any]:
        raise NotImplementedError

    def examine(self, fn: Callable[..., Any], result: Tensor) -> None:
        """Make any further calls that this case asks for."""

    def call(self, fn: Callable[..., Any], **changes: Any) -> Any:
        self.calls = 0
        args = [changes.pop(name, value) for name, value in self.args.items()]
        return fn(*args, **self.options | changes)

    def tensor(self, name: str) -> Tensor:
        dtype = torch.bool if np.array(self.inputs[name]).dtype == bool else self.dtype
        self.watched[name] = torch.tensor(self.inputs[name], dtype=dtype)
        return self.watched[name]

    def changes(self) -> list[str]:
        """What the call did to arguments that are not `watched` tensors."""
        return []

    def count(self, name: str) -> None:
        self.calls += 1
        if self.calls > MAX_CALLS:
            raise EndlessLoop(f"{name} was called {MAX_CALLS} times: a loop does not end")


class NumbersProbe(Probe):
    """The inputs as they are, but a list becomes a tensor. Those named in `tracked` are leaves."""

    def arguments(self) -> dict[str, Any]:
        given = {name: x for name, x in self.inputs.items() if name not in ("options", "tracked")}
        args = {name: self.tensor(name) if isinstance(x, list) else x for name, x in given.items()}
        self.leaves = {name: args[name].requires_grad_() for name in self.inputs.get("tracked", ())}
        return args


class KlProbe(Probe):
    """Signs: `sampled`, it drew actions; `curved`, it has a second derivative."""

    def arguments(self) -> dict[str, Any]:
        return {"old_dists": self.dists("old"), "new_dists": self.dists("new")}

    def dists(self, which: str) -> Distribution:
        params = {
            name: torch.tensor(values, dtype=self.dtype, requires_grad=which == "new")
            for name, values in self.inputs[which].items()
        }
        self.leaves |= {f"the new {name}": p for name, p in params.items() if p.requires_grad}
        family = self.inputs["family"]
        base: Any
        if family == "Normal":
            base = Normal(params["mean"], params["std"])
        else:
            base = (Bernoulli if family == "Bernoulli" else Categorical)(logits=params["logits"])
        held = {"mean": base.loc, "std": base.scale} if family == "Normal" else {"": base.logits}
        self.watched |= {f"{which}_dists {name}".strip(): x for name, x in held.items()}
        for method in ("sample", "rsample"):
            setattr(base, method, self.noting_samples(getattr(base, method)))
        return Independent(base, 1) if len(base.batch_shape) > 1 else base

    def examine(self, fn: Callable[..., Any], result: Tensor) -> None:
        if self.inputs.get("examine") and result.requires_grad:
            self.seen.signs["curved"], leaves = False, list(self.leaves.values())
            with suppress(RuntimeError):  # there is no graph to follow
                slopes = torch.autograd.grad(result.sum(), leaves, create_graph=True)
                bends = torch.autograd.grad([slope.sum() for slope in slopes], leaves)
                self.seen.signs["curved"] = any(bend.abs().max() > 1e-6 for bend in bends)

    def noting_samples(self, draw: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def noted(*args: Any, **kwargs: Any) -> Tensor:
            self.seen.signs["sampled"] = True
            return draw(*args, **kwargs)

        return noted


class SurrogateProbe(KlProbe):
    def arguments(self) -> dict[str, Any]:
        acts = self.tensor("all_acts")
        if self.inputs["family"] == "Categorical":
            acts = self.watched["all_acts"] = acts.long()
        return super().arguments() | {"all_acts": acts, "all_advs": self.tensor("all_advs")}


class ProductProbe(Probe):
    """Signs: `moved`, f_kl was called away from theta; `tracked`, on a tensor that requires grad;
    `linear`, twice v gave twice the result."""

    def arguments(self) -> dict[str, Any]:
        self.centre = torch.tensor(self.inputs["theta"], dtype=self.dtype)
        self.terms = {k: torch.tensor(x, dtype=self.dtype) for k, x in self.inputs["f_kl"].items()}
        self.seen.signs |= {"moved": False, "tracked": False}
        return {"f_kl": self.f_kl, "theta": self.tensor("theta"), "v": self.tensor("v")}

    def f_kl(self, theta: Tensor) -> Tensor:
        self.count("f_kl")
        if not isinstance(theta, Tensor) or theta.shape != self.centre.shape:
            raise TypeError(f"f_kl takes a tensor of shape {tuple(self.centre.shape)}")
        self.seen.signs["tracked"] |= theta.requires_grad
        try:
            self.seen.signs["moved"] |= bool((theta != self.centre).any())
        except RuntimeError:  # under vmap there are several points, and no single truth
            self.seen.signs["moved"] = True
        return self.smooth_function(theta)

    def smooth_function(self, theta: Tensor) -> Tensor:
        terms = {name: x.to(theta.dtype) for name, x in self.terms.items()}
        if "H" in terms:
            return theta @ terms["H"] @ theta / 2 + terms["c"] @ theta
        if "diagonal" in terms:  # no matrix here either
            return terms["diagonal"] @ theta**2 / 2 + theta.sum() ** 2 / len(theta)
        # A softmax policy's cross-entropy to fixed probabilities: a KL, up to a constant.
        logits = 2 * torch.tanh(terms["features"] @ theta)
        return -(terms["probs"] * logits.log_softmax(-1)).sum(-1).mean()

    def examine(self, fn: Callable[..., Any], result: Tensor) -> None:
        if self.inputs.get("examine"):
            doubled = self.call(fn, v=2 * self.args["v"])
            self.seen.signs["linear"] = bool((doubled - 2 * result).norm() <= 0.01 * result.norm())


class FiniteDiffProbe(ProductProbe):
    """Further sign: `eps_matters`, two coarse values of eps gave different results."""

    def arguments(self) -> dict[str, Any]:
        f_kl, theta, v = super().arguments().values()
        leaf = self.centre.clone().requires_grad_()
        self.watched["grad0"] = torch.autograd.grad(self.smooth_function(leaf), leaf)[0]
        return {"f_kl": f_kl, "theta": theta, "grad0": self.watched["grad0"], "v": v}

    def examine(self, fn: Callable[..., Any], result: Tensor) -> None:
        super().examine(fn, result)
        if self.inputs.get("examine"):
            gap = (self.call(fn, eps=0.3) - self.call(fn, eps=0.03)).norm()
            self.seen.signs["eps_matters"] = bool(gap > 1e-7 * result.norm())


class LargeProductProbe(ProductProbe):
    """Further sign, looked for where there are many parameters: `dense`, it built H."""

    def call(self, fn: Callable[..., Any], **changes: Any) -> Any:
        if "diagonal" not in self.terms:
            return super().call(fn, **changes)
        self.seen.signs["dense"] = False
        with _NoMatrix(len(self.centre), self.seen):
            return super().call(fn, **changes)


class _NoMatrix(TorchFunctionMode):
    """Ends a call at its first P x P tensor, or when it differentiates row after row."""

    def __init__(self, size: int, seen: Behaviour) -> None:
        self.size, self.seen, self.passes = size, seen, 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        self.passes += func in (torch.autograd.grad, torch.autograd.backward, Tensor.backward)
        is_square = isinstance(result, Tensor) and result.numel() >= self.size**2
        if is_square or self.passes > self.size // 4:
            self.seen.signs["dense"] = True
            cause = "built a P x P tensor" if is_square else f"made {self.passes} backward passes"
            raise TooCostly(f"with P = {self.size}, the function {cause}")
        return result


class CgProbe(Probe):
    def arguments(self) -> dict[str, Any]:
        self.A = torch.tensor(self.inputs["A"], dtype=self.dtype)
        return {"f_Ax": self.f_Ax, "b": self.tensor("b")}

    def f_Ax(self, x: Tensor) -> Tensor:
        self.count("f_Ax")
        if not isinstance(x, Tensor) or x.shape != self.A.shape[:1]:
            raise TypeError(f"f_Ax takes a tensor of shape ({len(self.A)},)")
        return self.A.to(x.dtype) @ x


class LinesearchProbe(Probe):
    """f is given by a table: at each trial, the share of the expected improvement that is real."""

    def arguments(self) -> dict[str, Any]:
        x0, dx = self.tensor("x0"), self.tensor("dx")
        self.start, self.step = x0.double().clone(), dx.double().clone()
        self.expected = self.inputs["expected_improvement"]
        return {"f": self.f, "x0": x0, "dx": dx, "expected_improvement": self.expected}

    def f(self, x: Tensor) -> float:
        self.count("f")
        if not isinstance(x, Tensor) or x.shape != self.start.shape:
            raise TypeError(f"f takes a tensor of shape {tuple(self.start.shape)}")
        fraction = float((self.start - x.detach()) @ self.step / (self.step @ self.step))
        share: float | str = 1.0
        if fraction and fraction not in self.seen.tried:
            self.seen.tried.append(fraction)
        if 0 < fraction < math.inf:
            shares = self.inputs["shares"]  # the last one holds for all shorter steps
            k = round(math.log(fraction, self.options.get("backtrack_ratio", 0.8)))
            share = shares[min(max(k, 0), len(shares) - 1)]
        if isinstance(share, str):  # "inf" or "nan"
            return float(share)
        return self.inputs["f(x0)"] - share * fraction * self.expected
