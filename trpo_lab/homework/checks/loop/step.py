"""The probe of natural_step: a loss and a KL in a few parameters, and functions that watch."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from trpo_lab.homework.checks.loop.lent import Lent, Refused
from trpo_lab.homework.checks.probes import Probe

Function = Callable[[Tensor], Any]
_CG = {"cg_iters": 10, "residual_tol": 1e-10}
_SEARCH = {"backtrack_ratio": 0.8, "max_backtracks": 15, "accept_ratio": 0.1, "atol": 1e-7}


class StepProbe(Probe):
    """With d = point - theta and q = d.H d / 2, the loss is 1 + g.d + loss_bend * q, and the KL
    is q + kl_bend * q^2.

    The lent search keeps the fraction of dx that a right one would keep of a right dx. It sets a
    sign for each argument that is wrong, and leaves those arguments in `searched`.
    """

    def arguments(self) -> dict[str, Any]:
        self.centre, self.g, self.H = (
            torch.tensor(self.inputs[name], dtype=self.dtype) for name in ("theta", "g", "H")
        )
        self.max_kl = self.options.get("max_kl", 0.01)
        self.searched: dict[str, Any] = {}
        fns = Lent(fvp_autograd=self.dense_product, cg=self.dense_solve, linesearch=self.search)
        return {"fns": fns, "f_loss": self.f_loss, "f_kl": self.f_kl, "theta": self.tensor("theta")}

    def q(self, point: Tensor) -> Tensor:
        self.count("f_loss or f_kl")
        if not isinstance(point, Tensor) or point.shape != self.centre.shape:
            raise TypeError(f"f_loss and f_kl take a tensor of shape {tuple(self.centre.shape)}")
        if not point.isfinite().all():
            raise Refused("your step holds NaN or inf, from which no policy can be made.")
        return (point - self.centre) @ self.H.to(point.dtype) @ (point - self.centre) / 2

    def f_loss(self, point: Tensor) -> Tensor:
        bent = self.inputs["loss_bend"] * self.q(point)
        return 1 + self.g.to(point.dtype) @ (point - self.centre) + bent

    def f_kl(self, point: Tensor) -> Tensor:
        return (q := self.q(point)) + self.inputs["kl_bend"] * q**2

    def dense_product(
        self, f_kl: Function, theta: Tensor, v: Tensor, damping: float = 1e-8
    ) -> Tensor:
        hessian = torch.autograd.functional.hessian(f_kl, theta.detach())
        return (hessian + damping * torch.eye(len(v), dtype=v.dtype)) @ v

    def dense_solve(self, f_Ax: Function, b: Tensor, *args: Any, **options: Any) -> Tensor:
        self.note_options(_CG, args, options)
        columns = [f_Ax(unit) for unit in torch.eye(len(b), dtype=b.dtype)]
        return torch.linalg.solve(torch.stack(columns, 1), b)

    def search(
        self,
        f: Function,
        x0: Tensor,
        dx: Tensor,
        expected_improvement: float,
        y0: float | None = None,
        *args: Any,
        **options: Any,
    ) -> Tensor:
        self.note_options(_SEARCH, args, options)
        f(x0 - dx)
        start, inside, outside = (float(f(self.at(share))) for share in (0, 0.97, 1.03))
        fall, is_open = float(1 - self.f_loss(self.at(0.97))), inside < math.inf
        linear = abs(float(self.g.to(dx.dtype) @ dx.detach()))  # a dx uphill is another mistake
        self.searched = {"x0": x0, "dx": dx}
        self.seen.signs |= {
            "no_limit": outside < start + max(0, -2 * fall),
            "tight_limit": not is_open,
            "not_the_loss": is_open and not math.isclose(start - inside, fall, rel_tol=1e-3),
            "expectation": not math.isclose(float(expected_improvement), linear, rel_tol=1e-3),
            "y0": y0 is not None and not math.isclose(float(y0), start, abs_tol=1e-5),
        }
        return x0 - self.inputs["kept"] * dx

    def at(self, share: float) -> Tensor:
        """The point down the gradient at which the KL is this share of the limit."""
        bend, kl = self.inputs["kl_bend"], share * self.max_kl
        q = 2 * kl / (1 + math.sqrt(1 + 4 * bend * kl))
        way = self.g if self.g.any() else torch.ones_like(self.g)
        return self.centre - (2 * q / (way @ self.H @ way)).sqrt() * way

    def note_options(self, usual: dict[str, Any], args: Any, options: dict[str, Any]) -> None:
        if usual | dict(zip(usual, args, strict=False)) | options != usual:
            self.seen.signs["options"] = True

    def call(self, fn: Callable[..., Any], **changes: Any) -> Any:
        self.seen.signs["options"] = False
        return super().call(fn, **changes)
