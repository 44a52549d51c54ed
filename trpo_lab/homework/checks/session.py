"""What a student calls: `test_once` and `my_functions`."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from trpo_lab.errors import CheckFailed, LabError, NotWrittenYet
from trpo_lab.functions import TRPO_NEEDS, Functions, record_of
from trpo_lab.homework import stubs
from trpo_lab.homework.answers.cells import parses
from trpo_lab.homework.answers.choose import REFERENCE, given_answers, in_package, notebooks, select
from trpo_lab.homework.answers.find import Answer
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.answers.notebook import cells_run
from trpo_lab.homework.assignment import current
from trpo_lab.homework.checks.quiet import quietened
from trpo_lab.homework.checks.verdict import Verdict, check, not_written
from trpo_lab.homework.exercise import Exercise
from trpo_lab.rl.torch_state import uncompiled

Function = Callable[..., Any]
RULE = (
    "The grader runs the saved notebook from the top. The last version counts, "
    "or the one that the last test_once checks, if that earns more."
)
_has_mentioned = False
_passed: dict[str, tuple[list[Any], Verdict]] = {}  # exercise -> (what passed, its verdict)
_from_files: dict[str, tuple[Any, Function]] = {}


def test_once(fn: Function, exercise: str | None = None) -> None:
    """Check one exercise. If it is unwritten or wrong, raise and say why.

    A pass is remembered until the function, or anything that it uses, is defined anew. For a
    stub, the function in `trpo_lab/exercises.py` is checked if that is filled in, or else the
    reference while solutions are on. Give `exercise` if the function has another name.
    """
    assignment = current()
    name = name_of(fn, exercise, sys._getframe(1).f_globals, assignment.exercises)
    if name not in assignment.exercises or not callable(fn):
        names = ", ".join(assignment.exercises)
        raise LabError(f"test_once takes one of these functions itself, uncalled: {names}.")
    task = assignment.exercises[name]
    if name in assignment.given:
        return print(f"{task.label} is given. The lab uses it as it was handed out.")
    if _last_edit_failed(name):
        raise CheckFailed(f"The last cell that defines {name} has a syntax error. Mend it first.")
    chosen = _choose(name, fn)
    if chosen is None:
        raise NotWrittenYet(
            f"{not_written(task).text}\nReplace `raise NotImplementedError()` with your code, "
            "run that cell, and then run this one again."
        )
    try:
        print(require_pass(task, chosen).text)
    finally:
        _mention_versions(name)


test_once.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it


def name_of(fn: Any, given: str | None, scope: Mapping[str, Any], names: Iterable[str]) -> str:
    """The exercise that `fn` is for. After `compute_kl = my_kl`, its own name does not say."""
    aliases = (name for name in names if name in scope and scope[name] is fn)
    return given or next(aliases, getattr(fn, "__name__", ""))


def my_functions(namespace: Mapping[str, Any], *needed: str, with_trpo: bool = False) -> Functions:
    """The functions in a notebook's `globals()`, once those `needed` (by default TRPO's) pass.

    `with_trpo` is for a later chapter: it adds TRPO's six, from the saved files of the first.
    """
    current().require_known(needed)
    exercises = current().exercises
    if with_trpo:
        namespace, needed = {**_saved_trpo(namespace), **namespace}, (*TRPO_NEEDS, *needed)
    chosen = {name: _choose(name, namespace.get(name)) for name in needed or TRPO_NEEDS}
    written = {name: fn for name, fn in chosen.items() if fn is not None}
    if waiting := [exercises[name].label for name in chosen if name not in written]:
        raise NotWrittenYet(
            f"This cell waits for {', '.join(waiting)}.\n"
            "Write it, run its cell (again, if the kernel has restarted), and then run this one."
        )
    for name, fn in written.items():
        task = exercises[name]
        require_pass(task, fn, f"This cell waits for {task.label} to pass its check.\n\n")
    if stand_ins := [name for name, fn in written.items() if origin_of(fn) == REFERENCE]:
        print(f"Solutions are on: using {REFERENCE} for {', '.join(stand_ins)}.")
    written |= {name: quietened(fn, name) for name, fn in written.items() if _may_print(fn)}
    return record_of(dict.fromkeys(TRPO_NEEDS, _not_asked_for) | written)


def require_pass(exercise: Exercise, fn: Function, preface: str = "") -> Verdict:
    fn = getattr(fn, "aloud", fn)
    parts = _ingredients(fn, [exercise])
    if any(hasattr(part, "_torchdynamo_orig_callable") for part in parts):
        uncompiled()  # from now on, as training differentiates it twice too
    known, verdict = _passed.get(exercise.name, ([], None))
    if verdict and list(map(id, known)) == list(map(id, parts)):
        return verdict
    verdict = check(exercise, fn, origin_of(fn))
    if verdict.sketch and "ipykernel" in sys.modules:
        from IPython.display import display

        from trpo_lab.figures.diagnosis import draw

        display(draw(verdict.sketch))
    if verdict.status != "passed":
        raise (CheckFailed if verdict.status == "wrong" else NotWrittenYet)(preface + verdict.text)
    _passed[exercise.name] = parts, verdict
    return verdict


def origin_of(fn: Function) -> str:
    code = getattr(inspect.unwrap(fn), "__code__", None)
    in_notebook = "ipykernel" in sys.modules and getattr(fn, "__module__", "") == "__main__"
    place = "this notebook" if in_notebook else Path(code.co_filename).name if code else "your code"
    return getattr(fn, "origin", place)


def _choose(name: str, fn: Any) -> Function | None:
    assignment = current()
    if name in assignment.given:  # whatever has become of its cell
        answer: Answer | None = given_answers(assignment)[name]
    elif callable(fn) and stubs.progress(fn) != stubs.BLANK:
        return fn
    else:  # read afresh, so that an edit to the file counts without restarting the kernel
        answer = in_package(assignment, name)
    return _loaded(answer) if answer else None


def _loaded(answer: Answer) -> Function:
    """The same function for the same code, so that its pass is remembered."""
    name = answer.exercise
    if name not in _from_files or _from_files[name][0] != answer:
        _from_files[name] = answer, load(answer)
    return _from_files[name][1]


def _saved_trpo(namespace: Mapping[str, Any]) -> dict[str, Function]:
    saved = select(current(), None, False, TRPO_NEEDS)
    wanted = [name for name in TRPO_NEEDS if name not in namespace]
    if missing := [current().exercises[name].label for name in wanted if name not in saved]:
        raise NotWrittenYet(
            f"This cell waits for {', '.join(missing)}, of the first lesson.\n"
            "Finish trpo.ipynb, and save it. If you wrote it elsewhere, or on Colab, put a copy "
            f"in this hand-out's folder of notebooks, in place of the blank one: {current().home}"
        )
    return {name: _loaded(saved[name]) for name in wanted}


def _last_edit_failed(name: str) -> bool:
    """A cell with a syntax error leaves the old definition in place."""
    return not parses(next((cell for cell in reversed(cells_run()) if f"def {name}(" in cell), ""))


def _mention_versions(name: str) -> None:
    """Whenever the saved notebook has several; and once, when a function is first rewritten."""
    global _has_mentioned
    start = f"def {name}("
    rewritten = {cell for cell in cells_run() if start in cell and "NotImplemented" not in cell}
    saved = [path.read_bytes() for path in notebooks(current())] if rewritten else []
    if any(file.count(f'"{start}'.encode()) > 1 for file in saved):
        print(f"Your saved notebook defines {name} more than once. {RULE}")
    elif len(rewritten) > 1 and not _has_mentioned:
        print(f"If you keep several versions of a function: {RULE}")
        _has_mentioned = True


def _ingredients(thing: Any, found: list[Any]) -> list[Any]:
    """A function and every object that it reaches by name, through its helpers too."""
    if any(thing is other for other in found):
        return found
    found.append(thing)
    if inspect.isfunction(thing):
        scope, codes = thing.__globals__, [thing.__code__]
        for code in codes:
            codes += filter(inspect.iscode, code.co_consts)
        found += [thing.__code__, thing.__defaults__]
        used = [scope[name] for code in codes for name in code.co_names if name in scope]
        for other in [*used, *inspect.getclosurevars(thing).nonlocals.values()]:
            if getattr(other, "__globals__", None) is scope:
                _ingredients(other, found)
            else:
                found.append(other)
    return found


def _may_print(fn: Function) -> bool:
    methods = [type(fn).__call__, getattr(fn, "forward", None), getattr(fn, "func", None)]
    parts = [part for start in (fn, *methods) for part in _ingredients(start, [])]
    codes = list(filter(inspect.iscode, parts))
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    return any({"print", "pprint", "stdout"} & set(code.co_names) for code in codes)


def _not_asked_for(*args: Any, **kwargs: Any) -> NoReturn:
    raise LabError("This needs a function that was not named in the call to my_functions.")
