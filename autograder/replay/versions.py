"""Following what the exercises' names hold while a file runs."""

from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

from trpo_lab.homework import stubs
from trpo_lab.homework.answers.cells import SCRIPT
from trpo_lab.homework.answers.statements import Statement

from .held import ABSENT, BEGUN, BLANK, BROKEN, END, STANDBY, WRITTEN, Held
from .inert import Inert

MAX_EARLIER = 2


class Versions:
    def __init__(
        self, exercises: Collection[str], reached: Callable[[str, str, Any], None]
    ) -> None:
        """`reached` is given each moment, with its exercise and function, as it comes."""
        self.held = {name: Held() for name in exercises}
        self.reached, self.untested = reached, set(exercises)
        self.place, self.origin = "", ""  # of the statement that is running
        self.counts: Counter[str] = Counter()
        self.bound: dict[str, tuple[Any, str]] = {}  # name -> (what it holds, from where)
        self.functions: dict[str, Any] = {}  # by moment

    def before(self, statement: Statement, scope: dict[str, Any], kind: str) -> None:
        self.place = statement.place
        self.origin = statement.place if kind == SCRIPT else statement.cell.where
        for name in sorted(statement.names.binds & self.held.keys()):
            if state_of(scope.get(name)) == WRITTEN:
                held = self.held[name]
                held.earlier = [self._moment(name, scope[name]), *held.earlier[:9]]

    def after(self, scope: dict[str, Any]) -> None:
        for name, held in self.held.items():
            if name in scope and scope[name] is not self.bound.get(name, (None,))[0]:
                self.bound[name] = scope[name], self.origin
                if state_of(scope[name]) == WRITTEN:
                    held.problem = ""

    def tested(self, name: str, fn: Any) -> None:
        if name in self.held and state_of(fn) == WRITTEN:
            self.held[name].tested = self._moment(name, fn)
            self.untested.discard(name)

    def end_of_cell(self, scope: dict[str, Any]) -> None:
        """A function that is never tested counts as tested below its cell, as in the lesson."""
        for name in sorted(self.untested & self.bound.keys()):
            is_new = scope.get(name) is not self.functions.get(self.held[name].tested)
            if is_new and state_of(scope.get(name)) == WRITTEN:
                self.held[name].tested = self._moment(name, scope[name])

    def failed(self, names: set[str], why: str) -> None:
        for name in names & self.held.keys():
            self.held[name].problem = why

    def guess(self) -> None:
        for held in self.held.values():
            held.guessed = True

    def _moment(self, name: str, fn: Any) -> str:
        self.counts[self.place] += 1
        moment = f"{self.place}, {self.counts[self.place]}"
        bound, origin = self.bound.get(name, (None, ""))
        self.held[name].origins[moment] = origin if bound is fn else self.origin
        self.functions[moment] = fn
        self.reached(moment, name, fn)
        return moment

    def unwritten(self, scope: dict[str, Any]) -> set[str]:
        """The exercises that have had no written version so far."""
        had = {name for name, held in self.held.items() if held.earlier or held.tested}
        return {name for name in self.held.keys() - had if state_of(scope.get(name)) != WRITTEN}

    def finish(self, scope: dict[str, Any], standby: Collection[str]) -> None:
        unwritten = self.unwritten(scope)
        for name, held in self.held.items():
            self.functions[END], held.origins[END] = self.bound.get(name, (None, ""))
            state = state_of(scope.get(name))
            if name in unwritten:
                held.state = BROKEN if held.problem else state
            else:
                held.state = STANDBY if name in standby else WRITTEN
                if state != WRITTEN:  # the name has been put to another use
                    held.last = [*held.earlier, held.tested][0]
            counted = [self.functions.get(moment) for moment in (held.last, held.tested)]
            others = [m for m in held.earlier if all(self.functions[m] is not f for f in counted)]
            held.earlier = others[:MAX_EARLIER]
            moments = {held.last, held.tested, *held.earlier}
            held.origins = {m: origin for m, origin in held.origins.items() if m in moments}


def state_of(thing: object) -> str:
    if not callable(thing) or isinstance(thing, Inert):
        return ABSENT
    return {stubs.BLANK: BLANK, stubs.BEGUN: BEGUN}.get(stubs.progress(thing), WRITTEN)
