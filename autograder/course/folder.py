"""A course: the folder that holds all that an instructor may change."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from solutions.own_exercise import read_task
from solutions.recording import draw_cases, fingerprints, record
from solutions.task import MARKER, Task
from solutions.tasks import TASKS
from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.functions import TRPO_NEEDS
from trpo_lab.homework.assignment import DATA, Assignment, read_exercise
from trpo_lab.homework.exercise import Exercise

from .. import rubric as rubrics
from ..grading import Terms
from ..rubric import Rubric, read_rubric
from .config import NAME, Config, read_config

TEMPLATES = Path(__file__).with_name("templates")
CHAPTERS = kit.HOME / "solutions" / "chapters"
# Columns of grades.csv, rules of adjustments.csv, tables of a rubric, and our own data's file.
_RESERVED = """student status total written id note feedback version raw penalty adjustment name
    add days_late extension same_as limits near_miss assignment"""
_RUBRIC_HEAD = """\
# Points for each part of each exercise. A part is earned when all its cases pass, public and
# hidden. Nothing in an exercise is earned unless its core passes, so a constant earns 0.
# A part that is lost only at an edge, such as b = 0, costs a quarter of its exercise at the most.
version = {version}
near_miss = {near_miss}  # the share that a recognised near miss earns all the same, such as 0.25

[limits]  # for each exercise
seconds = {seconds}  # of processor time; the reference needs about 0.1
memory_mb = {memory_mb}
"""


@dataclass(frozen=True)
class Course:
    folder: Path | None  # None for the homework as the kit has it
    config: Config
    tasks: dict[str, Task]  # in the lesson's order, the given ones among them
    rubric_file: Path

    @property
    def title(self) -> str:
        return self.config.title or "The TRPO lab"

    @property
    def graded(self) -> list[Task]:
        return [task for task in self.tasks.values() if task.name not in self.config.given]

    @cached_property
    def assignment(self) -> Assignment:
        exercises = {
            name: record(task, number) if task.is_own else read_exercise(DATA, name, number)
            for number, (name, task) in enumerate(self.tasks.items(), start=1)
        }
        given = {
            name: MARKER.sub("", "\n\n".join([*task.needs(task.definition), task.definition]))
            for name, task in self.tasks.items()
            if name in self.config.given
        }
        own = [task.file for task in self.tasks.values() if task.is_own]
        return Assignment(self.config.chapters, exercises, given, own, self.folder or kit.ROOT)

    @cached_property
    def rubric(self) -> Rubric:
        """A rubric lists TRPO's six, as it always has. Any other exercise brings its points."""
        defaults = {
            name: task.points for name, task in self.tasks.items() if name not in TRPO_NEEDS
        }
        return read_rubric(self.rubric_file, self.assignment, defaults)

    def rubric_text(self) -> str:
        """The rubric in force, with a table for each graded exercise and no other."""
        text = _RUBRIC_HEAD.format(version=rubrics.VERSION, **vars(self.rubric))
        for name, parts in self.rubric.points.items():
            text += f"\n[{_key(name)}]\n"
            for part, points in parts.items():
                about = self.tasks[name].parts[part]
                text += f"{_key(part)} = {points}" + (f"  # {about}\n" if about else "\n")
        return text

    def terms(self, secret: str, *private: Path) -> Terms:
        """`private` are further places that student code must not see."""
        hidden = {task.name: self._hidden(task, secret) for task in self.graded}
        own = [self.folder / name for name in ("exercises", "chapters", "lab") if self.folder]
        paths = tuple(path.resolve() for path in (*own, *private))
        return Terms(self.assignment, self.rubric, hidden, paths)

    def _hidden(self, task: Task, secret: str) -> Exercise:
        """The exercise with other numbers, and those of its mistakes that bear on points."""
        public, cases = self.assignment.exercises[task.name], draw_cases(task, f"hidden:{secret}")
        priced = [m for m in task.mistakes if m.part or (m.near and self.rubric.near_miss)]
        mistakes = [form for m in priced for form in fingerprints(task, m, public, cases)]
        return replace(public, cases=cases, mistakes=mistakes)

    def whole(self) -> "Course":
        """The kit's homework with every chapter, and not just the default one."""
        chapters = list(dict.fromkeys([*self.config.chapters, *self.chapter_files()]))
        return replace(self, config=replace(self.config, chapters=chapters), tasks=TASKS)

    def chapter_files(self) -> dict[str, Path]:
        """The course's own source of a chapter comes before the kit's."""
        folders = [CHAPTERS, self.folder / "chapters"] if self.folder else [CHAPTERS]
        return {file.stem: file for folder in folders for file in _sources(folder)}

    def grading_files(self) -> dict[str, bytes]:
        """A copy of the course from which `read_course` grades just as this one does."""
        files = {f"exercises/{file.name}": file.read_bytes() for file in self.assignment.references}
        if self.config.lines:
            files[NAME] = "\n".join([*self.config.lines, ""]).encode()
        return files | {"rubric.toml": self.rubric_text().encode()}


def open_course(folder: Path | None = None, rubric: Path | None = None) -> Course:
    """What `--course` and `--rubric` stand for. With no folder, the current one if it is one."""
    if folder is not None and folder.name == NAME:
        folder = folder.parent
    if folder is not None and not (folder / NAME).is_file():
        raise LabError(f"{folder} is not a course: it has no {NAME}. `trpo-lab init` makes one.")
    if folder is None and not Path(NAME).is_file():
        return Course(None, Config(), _assigned(Config(), TASKS), rubric or rubrics.DEFAULT)
    return read_course(folder or Path(), rubric)


def read_course(folder: Path, rubric: Path | None = None) -> Course:
    config = read_config(folder / NAME) if (folder / NAME).exists() else Config()
    own = {file.stem: _own_task(file, config) for file in _sources(folder / "exercises")}
    config.require_known(config.given, TASKS | own, "exercise")
    usual = folder / "rubric.toml" if (folder / "rubric.toml").exists() else rubrics.DEFAULT
    course = Course(folder, config, _assigned(config, TASKS | own), rubric or usual)
    if missing := [name for name in TRPO_NEEDS if name not in course.tasks]:
        config.require_known(config.chapters, course.chapter_files(), "chapter")
        raise config.error(
            "chapters", f'without "trpo", these must be given: {", ".join(missing)}.'
        )
    return course


def _assigned(config: Config, tasks: dict[str, Task]) -> dict[str, Task]:
    """In the order of the chapters, after TRPO's six."""
    chosen = [t for n, t in tasks.items() if t.chapter in config.chapters or n in config.given]
    order = ["trpo", *config.chapters, *(task.chapter for task in chosen)]
    chosen.sort(key=lambda task: (order.index(task.chapter), task.is_own))
    return {task.name: task for task in chosen}


def _own_task(file: Path, config: Config) -> Task:
    """It may take the name of an exercise of the kit's whose chapter the course does not have."""
    taken = [name for name, task in TASKS.items() if task.chapter in ("trpo", *config.chapters)]
    if file.stem in (*taken, *_RESERVED.split()):
        raise LabError(f"{file}: the kit uses the name {file.stem}. Choose another.")
    task = read_task(file)
    if task.chapter not in config.chapters:
        raise config.error("chapters", f"{file.name} is for {task.chapter!r}, which is not listed.")
    return task


def _sources(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*.py") if not file.name.startswith(("_", ".")))


def _key(name: str) -> str:
    return name if name.isascii() else json.dumps(name, ensure_ascii=False)
