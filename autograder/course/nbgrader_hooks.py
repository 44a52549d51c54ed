"""What an nbgrader course's configuration loads.

For our assignments, nbgrader runs no student code. Each notebook is rebuilt from the source and
the student's answers, and the test cells are given the scores of `trpo-lab grade`.
"""

import os
import re
import sysconfig
from functools import cache
from pathlib import Path
from typing import Any

import nbformat
from nbconvert.exporters import NotebookExporter
from nbformat import NotebookNode
from nbformat.v4 import new_output
from nbgrader.api import MissingEntry
from nbgrader.converters import Autograde
from nbgrader.plugins import ExportPlugin
from nbgrader.preprocessors import ClearSolutions, Execute
from traitlets.config import Config
from traitlets.utils.importstring import import_item

from trpo_lab.errors import LabError
from trpo_lab.files import csv_text, write_atomic
from trpo_lab.homework.answers.cells import MAX_FILE_BYTES
from trpo_lab.homework.answers.find import find_in
from trpo_lab.homework.answers.folders import files_under
from trpo_lab.homework.answers.notebook import UNANSWERED, source_of

from ..archives import entries_under, open_work
from ..grading import Terms
from .attachments import SCHEME, data_address, picture_kind
from .batch import SECRET_FILE, grade_work, read_secret
from .cell_tags import is_students_own, tags
from .folder import read_course
from .nbgrader_marks import PRIVATE, Book
from .written import Answer, cells_in


def _is_ours(assignment: str) -> bool:
    return Path(PRIVATE, assignment, SECRET_FILE).exists()  # nbgrader works in the course's root


def configure(c: Config) -> None:
    """Add our parts to whatever the course has configured already."""
    # nbgrader calls `alembic` by name, which fails in an environment that is not activated.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])

    def configured(name: str, default: Any) -> Any:
        value = c.Autograde.get(name, default)
        if hasattr(value, "get_value"):  # such as a list that the course has appended to
            return value.get_value(default)
        return import_item(value) if isinstance(value, str) else value

    def mixed(mixin: type, base: Any) -> Any:
        return base if issubclass(base, mixin) else type(base.__name__, (mixin, base), {})

    steps = configured("autograde_preprocessors", Autograde.autograde_preprocessors.default())
    steps = [import_item(step) if isinstance(step, str) else step for step in steps]
    c.Autograde.autograde_preprocessors = [
        mixed(SkipOurs, step) if isinstance(step, type) and issubclass(step, Execute) else step
        for step in steps
    ]
    c.Autograde.exporter_class = mixed(Rebuild, configured("exporter_class", NotebookExporter))
    their_hook = configured("pre_convert_hook", None)

    def accept_any_name(assignment: str, student: str, notebooks: list[str]) -> None:
        folder = Path(notebooks[0]).parent
        if _is_ours(folder.name):
            chapters = _terms(Path.cwd(), folder.name).assignment.chapters
            # Rebuild reads the whole folder, whatever its files are called.
            notebooks[:] = [str(folder / f"{chapter}.ipynb") for chapter in chapters]
        if their_hook:
            their_hook(assignment=assignment, student=student, notebooks=notebooks)

    c.Autograde.pre_convert_hook = accept_any_name
    if "plugin_class" not in c.ExportApp:
        c.ExportApp.plugin_class = QuotedExport


class SkipOurs(Execute):
    def preprocess(self, nb: Any, resources: Any = None, km: Any = None) -> Any:
        if _is_ours(resources["nbgrader"]["assignment"]):
            return nb, resources
        return super().preprocess(nb, resources)


class Rebuild(NotebookExporter):
    """nbgrader reads a notebook twice: as submitted, to sanitise it; then its copy, to grade it."""

    submitted = Path()

    def from_filename(self, filename: str, resources: Any = None, **options: Any) -> Any:
        ids, parent = resources["nbgrader"], self.parent
        if not _is_ours(ids["assignment"]):
            return super().from_filename(filename, resources, **options)
        folders = parent.coursedir  # type: ignore[union-attr]
        submitted = Path(
            folders.format_path(folders.submitted_directory, ids["student"], ids["assignment"])
        )
        terms, name = _terms(Path.cwd(), ids["assignment"]), Path(filename).name
        if Path(filename).parent.resolve() == submitted.resolve():
            if submitted != self.submitted:  # the same for each of a student's notebooks
                self.submitted = submitted
                work = open_work(entries_under(submitted), terms.assignment)
                self.result = result = grade_work(terms, work)
                self.found = find_in(work, terms.rubric.points).attempts  # to show to markers
                doubts = terms.rubric.differences(work.stamps) + result.doubts
                book = _book(Path.cwd(), ids["assignment"])
                self.handed, self.cells = book.handed_in(submitted), _all_cells(submitted)
                if cleared := book.replace_answers(ids["student"], self.handed.digests):
                    doubts.append(f"Answers have changed. Mark again: {', '.join(cleared)}.")
                for line in filter(None, dict.fromkeys([result.reason, *doubts])):
                    self.log.warning("%s (%s): %s", ids["student"], result.status, line)
            source = Path(folders.format_path(folders.source_directory, ".", ids["assignment"]))
            notebook = self._with_answers(nbformat.read(source / name, 4))
        else:
            notebook = self._with_outputs(nbformat.read(filename, 4), terms)
        return self.from_notebook_node(notebook, resources, **options)

    def _with_answers(self, source: NotebookNode) -> NotebookNode:
        notebook = ClearSolutions(parent=self).preprocess(source, {})[0]
        origins = {score.exercise: score.origin for score in self.result.scores}
        for cell in notebook.cells:
            name = tags(cell).get("grade_id", "")
            if name in self.found:
                graded = min(
                    self.found[name], key=lambda answer: answer.origin != origins.get(name)
                )
                cell.source = "\n\n".join(text for _, _, text in graded.modules[""])
            elif name in self.handed.answers:
                cell.source = _as_cell(self.handed.answers[name], self.handed.attachments)
            elif is_students_own(cell):
                theirs = next(filter(is_students_own, self.cells), cell)
                cell.source = _harmless(source_of(theirs))
        return notebook

    def _with_outputs(self, notebook: NotebookNode, terms: Terms) -> NotebookNode:
        result = self.result
        scores = {f"test_{score.exercise}": score for score in result.scores}
        pictures = {source_of(cell).strip(): x for cell in self.cells if (x := _pictures(cell))}
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            name = tags(cell).get("grade_id", "")
            if not tags(cell).get("grade") or tags(cell).get("solution"):
                cell.outputs = pictures.get(cell.source.strip(), [])  # markers may need them
            elif name.removeprefix("test_") not in terms.rubric.points:
                raise LabError(f"The test cell {name} is not the lab's, and would not be run.")
            else:
                score = scores.get(name)
                text = score.text if score else f"NOT GRADED ({result.status}). {result.reason}"
                share = score.points / score.most if score and score.most else 0.0
                points = repr(round(share * tags(cell)["points"], 6))
                cell.outputs = [
                    new_output("stream", name="stdout", text=text + "\n"),
                    new_output("execute_result", {"text/plain": points}, execution_count=None),
                ]
        return notebook


@cache
def _terms(course: Path, assignment: str) -> Terms:
    private = course / PRIVATE / assignment
    # The course's folders one by one, as its root may hold the Python that we run on.
    names = (PRIVATE, "source", "submitted", "autograded", "feedback", "gradebook.db")
    return read_course(private).terms(
        read_secret(private / SECRET_FILE), *map(course.joinpath, names)
    )


@cache
def _book(course: Path, assignment: str) -> Book:
    return Book(course, assignment)


def _all_cells(folder: Path) -> list[dict[str, Any]]:
    paths = [x for x in files_under(folder) if x.stat().st_size <= MAX_FILE_BYTES]
    return [cell for path in paths for cell in cells_in(path.name, path.read_bytes()) or []]


def _as_cell(answer: Answer, attachments: dict[str, bytes]) -> str:
    """nbgrader gives 0 to the placeholder, and leaves anything else to a marker."""

    def shown(match: re.Match[str]) -> str:
        data = attachments.get(match[2], b"")
        in_folder = f"*{match[1]}, in the student's folder under submitted/*"
        return f"![{match[1]}]({data_address(data)})" if picture_kind(data) else in_folder

    more = f"*Elsewhere in the submission:*\n\n{answer.elsewhere}" * bool(answer.elsewhere)
    text = _harmless(f"{answer.text}\n\n{more}".strip())
    return re.sub(rf"\[([\w .]*)\] \({SCHEME}([\w.]+)\)", shown, text) or UNANSWERED


def _harmless(text: str) -> str:
    """Formgrader renders Markdown as HTML, in the marker's own browser. Links to the web stay."""
    text = re.sub(r"<(?!https?://[\w./?=&#%~-]*>)(?=[a-zA-Z/!?])", "< ", re.sub(r"!+\[", "[", text))
    return re.sub(r"\]([(:])(?! *https?://)", r"] \1", text)


def _pictures(cell: dict[str, Any]) -> list[NotebookNode]:
    try:
        images = [
            "".join(out.get("data", {}).get("image/png", "")) for out in cell.get("outputs", [])
        ]
    except (AttributeError, TypeError):
        return []
    valid = [image for image in images if re.fullmatch(r"[\w+/=\s]+", image)]
    return [new_output("display_data", {"image/png": image}) for image in valid]


class QuotedExport(ExportPlugin):
    """The columns of nbgrader's own export, in a CSV that survives a comma in a name."""

    def export(self, gradebook: Any) -> None:
        columns = "assignment duedate timestamp student_id last_name first_name email".split()  # noqa: SIM905
        columns += ["raw_score", "late_submission_penalty", "score", "max_score"]
        rows = []
        for task in gradebook.assignments:
            for who in gradebook.students:
                if _wanted(task.name, self.assignment) and _wanted(who.id, self.student):
                    try:
                        work = gradebook.find_submission(task.name, who.id)
                        when, raw, penalty = (
                            work.timestamp,
                            work.score,
                            work.late_submission_penalty,
                        )
                    except MissingEntry:
                        when, raw, penalty = None, 0.0, 0.0
                    person = who.id, who.last_name, who.first_name, who.email
                    marks = raw, penalty, max(0.0, raw - penalty), task.max_score
                    values = task.name, task.duedate, when, *person, *marks
                    rows.append(dict(zip(columns, values, strict=True)))
        write_atomic(Path(self.to or "grades.csv"), csv_text(columns, rows))


def _wanted(name: str, chosen: list[Any]) -> bool:
    return not chosen or name in map(str, chosen)
