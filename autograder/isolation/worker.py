"""The process that a student's code runs in. It gets inputs and returns plain data, by lines."""

import json
import math
import os
import sys
import time
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn

import torch

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.functions import Functions
from trpo_lab.homework.answers.cells import Cell, Document
from trpo_lab.homework.answers.folders import path_in
from trpo_lab.homework.answers.load import USUAL_IMPORTS
from trpo_lab.homework.answers.statements import READING_SECONDS
from trpo_lab.homework.answers.work import Work
from trpo_lab.homework.checks.observe import observe, undisturbed
from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.run import investigate
from trpo_lab.settings import METHODS

from ..replay.held import STRICTLY
from ..replay.modules import remove_finder
from ..replay.replay import Plan, Replay
from ..replay.versions import Versions
from .guard import guard, libraries
from .runner import REPLAY_ALLOWANCE, TRAINING_SECONDS
from .watchdog import Watchdog


def main(config: dict[str, Any], confine: Callable[[dict[str, Any]], None] | None = None) -> None:
    Worker(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), config).start(confine)


class Worker:
    def __init__(self, requests: IO[bytes], replies: IO[bytes], config: dict[str, Any]) -> None:
        self.requests, self.replies, self.config = requests, replies, config
        self.root = Path.cwd().resolve() / "home" / "work"  # a notebook may go up a folder or two
        self.functions: dict[tuple[Any, ...], Any] = {}  # by document, moment and exercise
        self.is_replaying = False
        self.watchdog = Watchdog(config["seconds"])

    def start(self, confine: Callable[[dict[str, Any]], None] | None) -> NoReturn:
        torch.set_num_threads(1)
        torch.compile = _as_it_is  # type: ignore[assignment]
        torch.set_default_device = lambda device: None  # the student may have had a GPU
        sleep = time.sleep
        time.sleep = lambda seconds: None if self.is_replaying else sleep(seconds)  # type: ignore[assignment]
        os.environ |= dict.fromkeys(("IPYTHONDIR", "MPLCONFIGDIR"), str(Path.cwd()))
        sys.argv[:] = ["notebook"]
        ours = {kit.ROOT, kit.HOME} - set(libraries())  # files there have not been handed in
        sys.path[:] = [entry for entry in sys.path if Path(entry) not in ours]
        if confine:
            confine(self.config)
        guard(Path.cwd(), self.config["hidden"])
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)
        self.serve("ready")

    def serve(self, reply: Any) -> NoReturn:
        """Reply, and then answer each request by the method that it names."""
        try:
            while True:
                self.is_replaying = False
                self.say({"reply": reply}, math.inf)
                request = json.loads(self.requests.readline())
                reply = getattr(self, request.pop("do"))(**request)
        finally:
            os._exit(1)

    def say(self, message: dict[str, Any], then_allow: float) -> None:
        self.watchdog.allow()  # the grader may be too busy to listen
        self.replies.write(json.dumps(message, default=vars).encode() + b"\n")
        self.replies.flush()
        self.watchdog.allow(then_allow)

    def receive(
        self, documents: list[Any], files: dict[str, str], exercises: list[str], given: list[str]
    ) -> str:
        """Returns why the files could not be written, if so."""
        read = [Document(**d | {"cells": [Cell(**cell) for cell in d["cells"]]}) for d in documents]
        self.work = Work(read, files={name: b64decode(data) for name, data in files.items()})
        self.exercises, self.given = exercises, given
        try:
            for name, data in self.work.files.items():
                with suppress(FileExistsError, NotADirectoryError, IsADirectoryError):
                    path_in(self.root, name).parent.mkdir(parents=True, exist_ok=True)
                    path_in(self.root, name).write_bytes(data)
        except OSError as error:
            return str(error)
        return ""

    def replay(self, plan: dict[str, Any], until: str) -> dict[str, Any]:
        """Run a document to its end, or stay at the moment `until`."""
        document, seconds, deadline = plan["document"], self.config["seconds"], math.inf

        def begin(statement: str) -> None:
            nonlocal deadline
            deadline = min(deadline, self.watchdog.spent + REPLAY_ALLOWANCE * seconds)
            self.say({"at": statement}, min(seconds, deadline - self.watchdog.spent))

        def reached(moment: str, exercise: str, function: Any) -> None:
            if moment == until.removeprefix(STRICTLY):
                self.functions[document, until, exercise] = function
                self.serve({})

        versions = Versions(self.exercises, reached)
        replay = Replay(self.work, self.root, Plan(**plan), versions, begin)
        self.is_replaying = True
        self.watchdog.allow(READING_SECONDS + seconds)
        try:
            replay.run(self.given)
        except LabError as error:
            return {"unreadable": str(error)}
        for name in self.exercises:  # `until` is the end, or this replay never came to it
            self.functions[document, until, name] = vars(replay.main).get(name)
        return {"held": versions.held, "repairs": replay.repairs, "problems": replay.problems}

    def observe(
        self, version: list[Any], cases: list[dict[str, Any]], seconds: float | None
    ) -> Any:
        """Without `seconds`, these cases share their time with the ones before."""
        self.watchdog.allow(seconds or self.left)
        behaviours = observe(self.functions[tuple(version)], cases)
        self.left: float = self.watchdog.limit - self.watchdog.spent
        return behaviours

    def investigate(self, version: list[Any], **investigation: Any) -> list[Finding]:
        self.watchdog.allow(self.config["seconds"])
        return investigate(self.functions[tuple(version)], **investigation)[0]

    def train(
        self, versions: list[list[Any]], env: str, settings: dict[str, Any]
    ) -> dict[str, Any]:
        self.watchdog.allow(TRAINING_SECONDS)
        remove_finder()
        from trpo_lab.presets import settings_for
        from trpo_lab.rl.metrics import recent_cost
        from trpo_lab.runs.evaluation import evaluate
        from trpo_lab.train import Trainer

        mine: dict[str, Any] = {}
        exec("\n".join([USUAL_IMPORTS, *self.given]), mine)
        mine |= {version[2]: self.functions[tuple(version)] for version in versions}
        try:
            with undisturbed(), torch.enable_grad():
                chosen = settings_for(env, **settings)
                fns = Functions(**{name: mine[name] for name in METHODS[chosen.method].needs})
                trainer = Trainer(env, fns, chosen)
                history = trainer.train()
                returns = evaluate(trainer.policy, env, trainer.settings.eval_episodes)
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"}
        cost, seconds = recent_cost(history), history[-1]["train_seconds"]
        return {"return": float(returns.mean()), "cost": cost, "seconds": seconds}


def _as_it_is(model: Any = None, **options: Any) -> Any:
    """In place of `torch.compile`, which needs a compiler, and changes no result."""
    return _as_it_is if model is None else model
