"""The process that answers run in. It gets inputs, and returns plain data, a line at a time."""

import faulthandler
import json
import os
from typing import IO, Any

import torch

from trpo_lab.errors import LabError
from trpo_lab.homework.answers.find import Answer
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.checks.observe import observe


def main(config: dict[str, Any]) -> None:
    torch.set_num_threads(1)
    faulthandler.dump_traceback_later(config["seconds"], exit=True)  # should the grader vanish
    work(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))


def work(requests: IO[bytes], replies: IO[bytes]) -> None:
    """A request is an answer to load, or a list of cases to try the last answer on."""

    def reply(message: Any) -> None:
        replies.write(json.dumps(message, default=vars).encode() + b"\n")
        replies.flush()

    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    reply("ready")
    for request in map(json.loads, requests):
        try:
            if isinstance(request, dict):
                function = load(Answer(**request))
            reply(observe(function, request) if isinstance(request, list) else "")
        except LabError as error:
            reply(str(error))
