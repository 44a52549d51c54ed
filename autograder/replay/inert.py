"""What stands in for training and drawing, which no answer needs and no grader has time for."""

from collections.abc import Iterator
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

THE_LABS = tuple(f"trpo_lab.{name}" for name in ("figures", "lesson", "runs", "train", "cli"))


class Inert:
    """Every attribute, item and result of it is itself."""

    uses = 0

    def __call__(self, *args: Any, **kwargs: Any) -> "Inert":
        Inert.uses += 1
        return self

    __getitem__ = __setitem__ = __enter__ = __call__

    def __getattr__(self, name: str) -> "Inert":
        if name.startswith("__"):
            raise AttributeError(name)
        return self()

    def __iter__(self) -> Iterator["Inert"]:
        return iter((self, self))  # as in `figure, axes = plt.subplots()`

    def __exit__(self, *exception: object) -> None:
        return None

    def __format__(self, spec: str) -> str:
        return ""


class InertLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = Inert().__getattr__


def inert_spec(name: str) -> ModuleSpec:
    return ModuleSpec(name, InertLoader(), is_package=True)
