"""torch's device, seed and threads, borrowed for a run and given back."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

import torch

from trpo_lab.errors import LabError


def torch_device(name: str) -> torch.device:
    try:
        return torch.ones(1, device=name).add(1).cpu().sum().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise LabError(f"The device {name!r} cannot be used: {reason}") from error


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def uncompiled() -> AbstractContextManager[object]:
    """Let `torch.compile` do nothing, from now or in a block: it has no second derivatives."""
    if "torch._dynamo" not in sys.modules:  # which takes seconds to import
        return nullcontext()
    if torch.__version__ >= "2.6":
        return torch.compiler.set_stance("force_eager")
    undo = ExitStack()
    undo.callback(setattr, torch._dynamo.config, "disable", torch._dynamo.config.disable)
    torch._dynamo.config.disable = True
    return undo


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
