"""The probe of an instructor's own exercise."""

from typing import Any

import numpy as np
import torch

from trpo_lab.homework.checks.probes import Probe


class PlainProbe(Probe):
    """Arguments that are data: numbers, text, tensors, arrays, and containers of those.

    An exercise that needs more, such as a distribution, brings the source of a function
    `arguments`, which makes it from the data.
    """

    def arguments(self) -> dict[str, Any]:
        self.data = {name: self.built(name, x) for name, x in self.inputs["data"].items()}
        self.before = {name: repr(x) for name, x in self.data.items()}
        scope: dict[str, Any] = {"arguments": dict}
        exec(self.inputs["source"], scope)
        self.options = scope["arguments"](**self.data)
        return {name: self.options.pop(name) for name in self.inputs["positional"]}

    def built(self, name: str, data: Any) -> Any:
        match data:
            case ["Tensor", values, dtype, tracked]:
                x = torch.tensor(values, dtype=getattr(torch, dtype), requires_grad=tracked)
                self.watched[name] = x
                self.leaves |= {name: x} if tracked else {}
                return x
            case ["ndarray", values, dtype]:
                return np.array(values, dtype)
            case ["dict", items]:
                return {key: self.built(f"{name}[{key!r}]", x) for key, x in items}
            case [kind, items]:
                built = [self.built(f"{name}[{i}]", x) for i, x in enumerate(items)]
                return tuple(built) if kind == "tuple" else built
        return data

    def changes(self) -> list[str]:
        others = self.data.keys() - self.watched.keys()
        return [f"{x} was overwritten" for x in others if repr(self.data[x]) != self.before[x]]
