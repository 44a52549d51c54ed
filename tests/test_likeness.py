"""Likenesses: what is listed, what is not, and who gets to see it."""

import ast
import re
from dataclasses import replace

import pytest
from bs4 import BeautifulSoup
from helpers import COURSE, RIGHT, SOLUTIONS, WHOLE, grade, notebook, write

from autograder.archives import entries_under
from autograder.course.handed_in import read_handed_in
from autograder.course.likeness.find import IDENTICAL, RARE, SOLVED, Likeness, likenesses
from autograder.course.likeness.pages import side_by_side
from autograder.course.likeness.traits import statements_in
from autograder.course.likeness.writing import Writing, without_the_stub, writing_of
from autograder.course.notebooks import notebooks
from autograder.course.written import Paper
from benchmarks.likeness import listed
from benchmarks.written_class import notebook_of, read_class
from solutions.task import MARKER
from trpo_lab.cli import main


def paper_of(course):
    return Paper({name: book.cells for name, book in notebooks(course, "source").items()})


PAPER = paper_of(COURSE)
WHOLE_WORK = [x for x in read_class() if len(x) == 14][:23]  # nothing blank, and no copy
STUDENTS = WHOLE_WORK[3:]
ESSAY = (
    "My grandmother's barometer explains it: the needle creeps when the weather is settled, yet "
    "lurches before a storm, and nobody in that kitchen ever trusted one reading taken alone."
)
ODD = """def cg(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    state = [b * 0, b + 0, b + 0]
    for _ in [None] * cg_iters:
        top = state[1].square().sum()
        image = f_Ax(state[2])
        state[0] = state[0].addcmul(state[2], top / image.inner(state[2]))
    return state[0]"""


def writing(student, **changes):
    student = student | changes
    answers = {x.label: student[name] for name, x in PAPER.questions.items() if name in student}
    return Writing(student["name"], {n: student[n] for n in RIGHT if n in student}, answers)


def renamed(code):
    tree = ast.parse(code)
    given = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    own = {node.id for node in names if isinstance(node.ctx, ast.Store)} - given
    for node in (node for node in names if node.id in own):
        node.id += "_of_mine"
    return ast.unparse(tree)


def found(*changed, others=STUDENTS):
    """The likenesses of these, among the others, by kind."""
    names = {x.who for x in changed}
    everyone = [*changed, *(writing(x) for x in others if x["name"] not in names)]
    groups = (
        (x.kind, *sorted(one.who for one in x.left + x.right))
        for x in likenesses(everyone, COURSE, PAPER)
    )
    return [group for group in groups if names & {*group}]


A, B, C = (x | {"name": name} for x, name in zip(WHOLE_WORK, "abc", strict=False))


def test_independent_work_is_not_listed():
    assert found(writing(A), writing(B), writing(C)) == []


@pytest.mark.parametrize("others", [[], STUDENTS], ids=["alone", "in a class"])
def test_identical_work_is_one_entry_however_many_share_it(others):
    copies = [writing(A, name=f"a{n:02}", cg=A["cg"] + "\n" * n) for n in range(12)]
    assert found(*copies, others=others) == [(IDENTICAL, *(x.who for x in copies))]


def test_blank_and_short_work_is_not_identical():
    short = {name: RIGHT[name].split('"""')[0] + "return 0" for name in list(RIGHT)[:2]}
    works = [{}, {}, short | {"q1": "I do not know."}, short | {"q1": "I do not know."}]
    assert found(*(writing(x, name=str(n)) for n, x in enumerate(works))) == []


def test_renaming_and_layout_change_no_trait():
    for student in STUDENTS:
        before = statements_in(student["fvp_finite_diff"])
        after = statements_in(renamed(student["fvp_finite_diff"]))
        assert before and [x.shape for x in before] == [x.shape for x in after]


@pytest.mark.parametrize("size", [2, 3, 8])
def test_a_disguised_ring_is_linked_by_few_entries(size):
    def disguised(n):
        answers = {q: re.sub(r"\bthe\b", f"the {n}", A[q]) for q in PAPER.questions if q in A}
        code = {name: renamed(A[name]) if n % 2 else A[name] for name in RIGHT if name in A}
        return writing(code | answers, name=f"a{n}")

    entries = found(*map(disguised, range(size)))
    assert len(entries) == size - 1 and len({x for _, *pair in entries for x in pair}) == size


def test_one_long_answer_is_enough_unless_many_have_it_or_the_lesson_has():
    assert found(writing(A, q3=ESSAY), writing(B, q3=ESSAY.upper())) == [(RARE, "a", "b")]
    assert found(*(writing(x, q3=ESSAY) for x in STUDENTS[:9])) == []
    quoted = max((x for x in sorted(PAPER.texts) if x.startswith("## 3")), key=len)
    assert found(writing(A, q3=quoted), writing(B, q3=quoted)) == []


def test_rare_comments_are_listed_and_notes_of_shapes_are_not():
    def commented(student, text):
        code = {name: renamed(student[name]) for name in RIGHT if name in student}
        return writing(student | code, cg=f"{text}\n{code['cg']}")

    words = "# my cat walked over the keyboard here, and it has worked ever since"
    assert found(commented(A, words), commented(B, words)) == [(RARE, "a", "b")]
    shapes = "# (N,)\n# (P,)\n" * 20
    assert found(commented(A, shapes), commented(B, shapes)) == []


def test_the_same_odd_mistake_counts_only_in_the_same_function():
    def wrong(student, code):
        return replace(writing(student, cg=code), mistakes={"cg": "It never turns."})

    assert found(wrong(A, ODD), wrong(B, renamed(ODD))) == [(RARE, "a", "b")]
    assert found(wrong(A, ODD), wrong(B, B["cg"])) == []


def test_the_solved_notebook_is_found_in_each_that_has_it():
    model, kit = PAPER.questions["q4"].model.partition("*Marking")[0], "the solved notebook"
    code = {name: without_the_stub(MARKER.sub("", text), name) for name, text in RIGHT.items()}
    entries = found(writing(A, q4=model), writing(B, q1=model), writing(C | code))
    assert sorted(entries) == [(SOLVED, name, kit) for name in "abc"]
    assert found(writing(A, compute_kl=code["compute_kl"], cg=code["cg"])) == []


def test_a_repair_of_the_hand_outs_loop_is_no_likeness():
    repair = MARKER.sub("", WHOLE.tasks["repaired_loop"].definition)
    pair = [Writing(name, {"repaired_loop": repair}, {}) for name in "ab"]
    assert likenesses(pair, WHOLE, paper_of(WHOLE)) == []


def test_earlier_years_are_not_compared_with_each_other():
    old = [replace(writing(A, name=name), source="2025") for name in ("x", "y")]
    assert found(*old) == []
    assert found(writing(A), *old) == [(IDENTICAL, "a", "x", "y")]


def test_the_two_sides_keep_their_text_and_mark_what_is_shared():
    texts = "<script>red fox</script> jumps & runs", "a Red Fox sleeps"
    sides = ([Writing("", {}, {"question 1": text})] for text in texts)
    left, right = side_by_side(Likeness(RARE, *sides), "question 1")
    assert left == "&lt;script&gt;<mark>red fox</mark>&lt;/script&gt; jumps &amp; runs"
    assert right == "a <mark>Red Fox</mark> sleeps"


@pytest.mark.parametrize(
    "body",
    [
        "return " + "+".join("b" * 900),
        "return (",
        "return '\\d\0'",
        "é = 10**9\n    return " + "9" * 5000,
    ],
)
def test_awkward_code_stops_nothing(tmp_path, body, recwarn):
    write(tmp_path, {"a.ipynb": notebook(cg=f"# above\ndef cg(f_Ax, b):\n    {body}  # beside")})
    one = writing_of("a", read_handed_in(entries_under(tmp_path), PAPER, RIGHT), PAPER)
    entries = likenesses([one, replace(one, who="b")], COURSE, PAPER)
    assert all(side_by_side(x, part) for x in entries for part in x.parts) and entries
    ast.parse(one.script.replace("\0", ""))
    assert not recwarn.list


def test_the_report_alone_has_them_and_no_score_changes(tmp_path, capsys):
    copy = notebook_of(B | {"cg": f"# above\n{B['cg'].strip()}  # beside\n"})
    cell = {"cell_type": "markdown", "source": "**Name:** B\n\n**Collaborators:** <i>Zed</i>"}
    named = notebook({name: text for name, text in C.items() if name != "name"})
    named["cells"].insert(0, cell)
    files = {f"class/{name}/trpo.ipynb": notebook_of(A) for name in ("ann", "partner")}
    files |= {f"class/{name}/trpo.ipynb": copy for name in ("bea", "bob")}
    files |= {"class/cy/trpo.ipynb": named, "2025/old/trpo.ipynb": notebook_of(C)}
    files |= {"class/dee/a.ipynb": (SOLUTIONS / "trpo_solved.ipynb").read_bytes()}
    files |= {"out/adjustments.csv": "student,what,value,reason\npartner,same_as,ann,\n"}
    write(tmp_path, files)
    out = tmp_path / "out"
    rows = grade(tmp_path / "class", out, "--against", tmp_path / "2025")
    assert listed(out / "report.html") == [
        {"bea", "bob"},
        {"dee", "the solved notebook"},
        {"cy", "old"},
    ]
    assert rows["dee"]["total"] == "100" and not rows["dee"]["note"]
    report = BeautifulSoup((out / "report.html").read_bytes(), "html.parser")
    assert "names as collaborators: <i>Zed</i>" in report.text
    for page in out.glob("feedback/*.html"):
        assert not re.search(r"(?i)likeness|identical|solved notebook", page.read_text("utf-8"))

    scripts = {path.stem: path.read_text("utf-8") for path in out.glob("scripts/*.py")}
    assert scripts.keys() == {"ann", "bea", "bob", "cy", "dee"} and all(
        map(ast.parse, scripts.values())
    )
    assert "# above" in scripts["bob"] and "# beside" in scripts["bob"]
    assert "Args:" not in scripts["dee"] and "def cg(" in (out / "scripts-base.py").read_text(
        "utf-8"
    )

    for wrong, said in (
        (out, "holds grades"),
        (tmp_path / "class", "this year's"),
        (out / "scripts-base.py", "No answer"),
    ):
        command = ["grade", tmp_path / "class", "--out", out, "--against", wrong]
        assert main(list(map(str, command))) != 0 and said in capsys.readouterr().err
    assert (out / "grades.csv").exists()


def test_two_with_the_solved_notebooks_code_are_still_paired_for_their_own_words():
    pair = writing(A, **RIGHT, q1=ESSAY), writing(B, **RIGHT, q1=ESSAY)
    assert {(SOLVED, "a", "the solved notebook"), (RARE, "a", "b")} <= set(found(*pair))
