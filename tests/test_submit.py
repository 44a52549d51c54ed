"""A student's own score, and the one that the instructor gets from what they hand in."""

import os
import re
import zipfile

import nbformat
import pytest
from helpers import COURSE, EXACT, KL, RIGHT, as_bytes, cells, notebook, python, read_csv, write
from nbclient import NotebookClient

from autograder.course.release import handout_files
from autograder.remarks import blank_questions
from trpo_lab.cli import main

HELPED = "from helpers import mean\n" + KL.format(f"mean({EXACT})")
HELPER = "def mean(x): return x.mean()"


@pytest.fixture
def home(tmp_path):
    return write(tmp_path / "mes devoirs", handout_files(COURSE))


def total(output):
    return re.search(r"^total +([\d.]+) / 100", output, re.MULTILINE)[1]


def test_a_renamed_notebook_and_its_helper_earn_the_same_for_both(home, tmp_path):
    book = notebook(compute_kl=HELPED, q2="Because.", q5="So.")
    book["cells"] += cells("'big.bin'")["cells"]
    write(home, {"lab/trpo (1).ipynb": book, "helpers.py": HELPER, "lab/diary.txt": "private"})
    write(home, {"lab/big.bin": bytes(9_000_000)})
    checked = python("-m", "pytest", "autograder", "-k", "exercise", cwd=home)
    said = python("-m", "trpo_lab", "submit", cwd=home)
    assert total(checked) == total(said) == "100" and "helpers.py" in checked
    assert "blank: 1, 3, 4, 6, 7." in said and "lab/trpo.ipynb is not begun" in said
    assert "(1).ipynb is not begun" not in said
    assert "lab/big.bin is left out" in said
    with zipfile.ZipFile(home / "submission.zip") as archive:
        assert "helpers.py" in archive.namelist() and "lab/diary.txt" not in archive.namelist()
    assert main(["grade", str(home / "submission.zip"), f"--out={tmp_path / 'out'}"]) == 0
    assert [(row["total"], row["note"]) for row in read_csv(tmp_path / "out/grades.csv")] == [
        ("100", "")
    ]
    # The whole folder, with work that is newer than the zip in it.
    write(home, {"lab/trpo (1).ipynb": notebook(compute_kl=KL.format(0))})
    assert total(python("-m", "trpo_lab", "check", "--answers", home, code=1)) == "85"


@pytest.mark.slow
def test_a_helper_that_cannot_be_handed_in_fails_for_the_student_too(home, tmp_path):
    write(tmp_path, {"elsewhere/helpers.py": HELPER})
    start = f"import sys; sys.path.append({str(tmp_path / 'elsewhere')!r})\n"
    book = notebook(
        compute_kl=start + HELPED,
        cg="import scipy\n" + RIGHT["cg"].replace("    ### END", "    scipy\n    ### END"),
    )
    write(home, {"lab/trpo.ipynb": book, "lab/old.ipynb": notebook()})
    said = python("-m", "trpo_lab", "submit", cwd=home)
    assert total(said) == "85" and "No module named 'helpers'" in said
    assert "lab/old.ipynb has answers too" in said and "cg uses scipy" in said
    assert total(python("-m", "trpo_lab", "submit", "lab/old.ipynb", cwd=home)) == "100"
    write(home, {"submission.zip": "someone's work"})
    assert "not from `submit`" in python("-m", "trpo_lab", "submit", cwd=home, code=1)


@pytest.mark.slow
def test_in_the_notebook_the_rule_is_met_and_an_unsaved_answer_is_noticed(home):
    saved = notebook(cg="def cg(f_Ax, b):\n    return b")
    saved["cells"] += cells(RIGHT["cg"])["cells"]
    write(home, {"lab/trpo.ipynb": saved})
    lesson = [cell["source"] for cell in notebook()["cells"] if cell["cell_type"] == "code"]
    sources = [*lesson[:2], RIGHT["cg"], "test_once(cg)", KL.format(0), lesson[-1]]
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(book).execute(cwd=str(home / "lab"), env=dict(os.environ))
    printed = "".join(out.get("text", "") for cell in book.cells for out in cell.outputs)
    assert "defines cg more than once" in printed and total(printed) == "100"
    assert "UNSAVED: the compute_kl that you last ran" in printed


def test_an_answer_below_its_cell_is_not_blank():
    book = notebook(q1="", q2="YOUR ANSWER HERE\n\nMine.")
    place = next(i for i, cell in enumerate(book["cells"]) if cell["id"] == "q3")
    book["cells"].insert(place + 1, {"cell_type": "markdown", "source": "Mine."})
    assert blank_questions({"a.ipynb": as_bytes(book)}) == "1, 4, 5, 6, 7"


@pytest.mark.slow
def test_someone_elses_work_trains_where_it_is_checked(tmp_path):
    escape = f"    try: open({str(tmp_path / 'escaped')!r}, 'w')\n    except OSError: pass"
    write(tmp_path, {"a.ipynb": notebook(cg=RIGHT["cg"].replace("    ### BEGIN SOLUTION", escape))})
    said = python(
        "-m", "pytest", "autograder", "-k", "CartPole", f"--answers={tmp_path / 'a.ipynb'}"
    )
    assert "CartPole-v1: return" in said and not (tmp_path / "escaped").exists()


@pytest.mark.slow
def test_a_data_file_that_the_notebook_names_does_not_hold_training_up(home):
    book = notebook()
    book["cells"] += cells("torch.save(1, 'model.pt'); open('settings.json')")["cells"]
    write(home, {"lab/trpo.ipynb": book, "lab/model.pt": b"\0\1", "lab/settings.json": {"a": 1}})
    code = "import trpo_lab; print(trpo_lab.load_functions().cg.origin)"
    assert "lab/trpo.ipynb, cell" in python("-c", code, cwd=home)


@pytest.mark.parametrize("command", ["check", "submit", "train CartPole-v1"])
@pytest.mark.parametrize("folder", [".", "lab"])
def test_a_command_of_another_copy_does_not_pass_for_this_one(
    home, monkeypatch, capsys, command, folder
):
    monkeypatch.chdir(home / folder)
    assert main(command.split()) == 1
    assert "another copy of the lab" in capsys.readouterr().err
