"""One submission's dealings with its workers. Nothing that they say is taken on trust."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from trpo_lab.errors import LabError
from trpo_lab.homework.answers.statements import READING_SECONDS
from trpo_lab.homework.answers.work import Work
from trpo_lab.homework.assignment import Assignment
from trpo_lab.homework.checks.verdict import judge
from trpo_lab.homework.exercise import MAX_NUMBERS, Behaviour, Case, Exercise, Finding, Value

from ..replay.held import END, STATES, STRICTLY, Held
from .runner import KILLED, REPLAY_ALLOWANCE, TRAINING_ALLOWANCE, TRAINING_SECONDS, Runner, Stopped

MAX_STOPS = 8  # statements of one file that may hang or end the worker
TRIES = 3  # when something outside ends the worker
T = TypeVar("T")


class Unsure(Exception):
    """No grade can be given. The message says why."""


@dataclass(frozen=True)
class Version:
    """A function, as it is at one moment of a document's replay."""

    document: int
    moment: str
    exercise: str

    @property
    def key(self) -> list[Any]:
        return [self.document, self.moment, self.exercise]


@dataclass
class Survey:
    """What one document holds."""

    held: dict[str, Held] = field(default_factory=dict)
    repairs: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    unreadable: str = ""


@dataclass(frozen=True)
class Observed:
    public: list[Behaviour]
    measured: list[Finding]
    hidden: list[Behaviour]


class Session:
    def __init__(self, runner: Runner, work: Work, assignment: Assignment) -> None:
        self.runner, self.work, self.assignment = runner, work, assignment
        self.skipped: dict[int, list[str]] = {}  # by document
        self.replayed: set[tuple[int, str]] = set()  # in the worker that is there now

    def restart(self) -> None:
        self.runner.stop()
        self.replayed.clear()

    def survey(self, document: int) -> Survey:
        return self._retrying(lambda: self._replay(document, END))

    def observe(
        self, version: Version, exercise: Exercise, hidden: list[Case], alone: bool
    ) -> Observed:
        """Hidden cases are sent last, so they cannot leak into anything that a student is shown.

        `alone`, it gets a worker that has seen no other case, that can draw, and that runs the
        experiments if the public cases fail.
        """
        experiment = alone
        seconds = self.runner.seconds * (TRAINING_ALLOWANCE if exercise.trains else 1)

        def ask(do: str, read: Callable[[Any], T], **more: Any) -> T:
            request = {"do": do, "version": version.key} | more
            return self.runner.ask(request, seconds, read)

        def run(cases: list[Case], seconds: float | None = None) -> list[Behaviour]:
            def read(reply: Any) -> list[Behaviour]:
                return [_behaviour(x) for x, _ in zip(reply, cases, strict=True)]

            return ask("observe", read, cases=exercise.requests(cases), seconds=seconds)

        def job() -> Observed:
            nonlocal experiment
            if alone or (version.document, version.moment) not in self.replayed:
                self.restart()
                self._replay(version.document, version.moment, drawing=alone)
            public, measured = run(exercise.cases, seconds), list[Finding]()
            is_wrong = judge(exercise, public, "").status == "wrong"
            if is_wrong and not alone:  # it will be tried again
                return Observed(public, measured, [])
            if is_wrong and experiment:
                try:
                    measured = ask("investigate", _findings, **exercise.investigation)
                except Stopped:  # an experiment must cost no points: start again without
                    experiment = False
                    return job()
            return Observed(public, measured, run(hidden) if hidden else [])

        return self._retrying(job)

    def train(self, versions: list[Version], env: str, **settings: Any) -> tuple[float, ...]:
        """The return and the cost that these functions reach, and the seconds that it takes."""

        def read(reply: dict[str, Any]) -> Any:
            numbers = (float(reply[name]) for name in ("return", "cost", "seconds"))
            return str(reply.get("error", ""))[:2000] or tuple(numbers)

        def job() -> Any:
            for document, moment in sorted(
                {(v.document, v.moment) for v in versions} - self.replayed
            ):
                self._replay(document, moment)
            request = {"do": "train", "versions": [v.key for v in versions], "env": env}
            return self.runner.ask(request | {"settings": settings}, TRAINING_SECONDS, read)

        try:
            result = self._retrying(job)
        except (Stopped, Unsure) as error:
            result = f"It {error.why}." if isinstance(error, Stopped) else str(error)
        if isinstance(result, str):
            raise LabError(f"Training failed: {result}")
        return result

    def _retrying(self, job: Callable[[], T]) -> T:
        for _ in range(TRIES):
            try:
                return job()
            except Stopped as stop:
                self.replayed.clear()
                if stop.why != KILLED:
                    raise
        raise Unsure(f"Its process was killed {TRIES} times, perhaps for want of memory.")

    def _replay(self, document: int, until: str, drawing: bool = False) -> Survey:
        """A statement that hangs or ends the worker is left out from then on."""
        skip, name = self.skipped.setdefault(document, []), self.work.documents[document].name
        while True:
            plan = {"document": document, "skip": skip, "lean": len(skip) > 1, "drawing": drawing}
            plan["strict"] = until.startswith(STRICTLY)
            seconds = READING_SECONDS + REPLAY_ALLOWANCE * self.runner.seconds
            try:
                if not self.replayed:
                    self._send_files()
                request = {"do": "replay", "plan": plan, "until": until}
                survey = self.runner.ask(request, seconds, _survey)
            except Stopped as stop:
                self.replayed.clear()
                if stop.why == KILLED:
                    raise
                if not stop.at or len(skip) == MAX_STOPS:
                    raise Unsure(
                        f"{name} could not be run: it {stop.why} at {stop.at or 'once'}."
                    ) from None
                skip.append(stop.at)
                continue
            self.replayed.add((document, until))
            if survey.unreadable:
                raise Unsure(survey.unreadable)
            return survey

    def _send_files(self) -> None:
        request = {
            "do": "receive",
            "documents": self.work.documents,
            "files": {name: b64encode(data).decode() for name, data in self.work.files.items()},
            "exercises": list(self.assignment.exercises),
            "given": list(self.assignment.given.values()),
        }
        if error := self.runner.ask(request, READING_SECONDS, str):
            raise Unsure(f"The grader could not copy the files to its temporary folder: {error}")


def _text(thing: object) -> str:
    return str(thing)[:1000]


def _survey(data: dict[str, Any]) -> Survey:
    def held(x: dict[str, Any]) -> Held:
        origins = {_text(moment): _text(origin) for moment, origin in x["origins"].items()}
        state, earlier = STATES[STATES.index(x["state"])], list(map(_text, x["earlier"][:2]))
        last, tested, problem = (_text(x[key]) for key in ("last", "tested", "problem"))
        return Held(state, last, tested, earlier, origins, bool(x["guessed"]), problem)

    return Survey(
        {_text(name): held(x) for name, x in data.get("held", {}).items()},
        list(map(_text, data.get("repairs", [])[:100])),
        list(map(_text, data.get("problems", [])[:3])),
        _text(data.get("unreadable", "")),
    )


def _findings(data: list[dict[str, Any]]) -> list[Finding]:
    return [Finding(str(x["name"])[:60], _text(x["message"])) for x in data[:20]]


def _behaviour(data: dict[str, Any]) -> Behaviour:
    plain: dict[str, Any] = {
        key: _text(data[key]) for key in ("error", "line", "printed", "wrapped")
    }
    plain |= {key: list(map(float, data[key])) for key in ("grad", "tried")}
    plain |= {key: bool(data[key]) for key in ("repeatable", "unfinished")}
    return Behaviour(
        **plain | vars(_value(data)),
        items={_text(path): _value(item) for path, item in data["items"].items()},
        changed=[str(text)[:100] for text in data["changed"][:8]],
        signs={str(key): bool(x) for key, x in data["signs"].items()},
        calls=int(data["calls"]),
        defaults={str(key): float(x) for key, x in data["defaults"].items()},
    )


def _value(data: dict[str, Any]) -> Value:
    shape, value = map(int, data["shape"][:32]), map(float, data["value"][: MAX_NUMBERS + 1])
    return Value(_text(data["kind"]), list(shape), str(data["dtype"])[:100], list(value))
