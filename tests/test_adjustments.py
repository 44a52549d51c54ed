"""adjustments.csv, lateness, the roster and the markers' files, as people save them."""

from datetime import datetime

import pytest
from helpers import COURSE, RIGHT, grade, notebook, write

from autograder.course.adjustments import read_adjustments
from autograder.course.collect import submissions_in
from autograder.course.config import Config
from autograder.course.lateness import Lateness, days_late
from autograder.course.marks import Marks, Timing
from autograder.course.notebooks import notebooks
from autograder.course.people import People, Person
from autograder.course.roster import read_roster
from autograder.course.submission import Submission
from autograder.course.written import Paper
from trpo_lab import LabError
from trpo_lab.cli import main

PAPER = Paper({"trpo": notebooks(COURSE, "source")["trpo"].cells})
HEADER = "student,what,value,reason\n"


def people(*folders, roster=None):
    return People([Submission(*folder.split(":")) for folder in folders], roster, None)


def adjustments(tmp_path, content):
    path = write(tmp_path, {"a.csv": content}) / "a.csv"
    found = read_adjustments(path, people("Zoë Lee:007", "bob:8"), COURSE.rubric, PAPER)
    return {x.student: [(r.what, r.value, r.reason) for r in rows] for x, rows in found.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        HEADER + 'Zoë Lee,q2,2.5,"Très bien, merci"\nbob,add,-1,\n',
        HEADER + "007,q2,2.5,Très bien, merci\n\n,,,\n8,add,-1",
        "Regrades\r\n\r\nStudent;What;Value;Reason\r\n7;Q2;2,5;Très bien, merci\r\nBOB;Add;-1;\r\n",
        "what\tstudent\treason\tvalue\nQuestion 2\tzoë  lee\tTrès bien, merci\t2,5\nadd\tbob\t\t-1",
        "student,what,value,reason;\n7,q2,2.5,Très bien, merci;\nbob,add,-1,;\n",
    ],
)
def test_adjustments_are_read_as_excel_saves_them(tmp_path, text, encoding):
    assert adjustments(tmp_path, text.encode(encoding)) == {
        "Zoë Lee": [("q2", 2.5, "Très bien, merci")],
        "bob": [("add", -1, "")],
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Zoe Le,add,1,", "line 2: there is no student Zoe Le. The nearest is Zoë Lee"),
        ("bob,extention,1,", "The nearest is extension"),
        ("bob,cg,21,", "out of 20, not 21"),
        ("bob,cg,2,5,why", "split by its comma"),
        ("bob,add,10%,", "not a plain number"),
        ("bob,extension,2027-03-04,", "not a plain number of days"),
        ("bob,days_late,-1,", "cannot be negative"),
        ("bob,cg,,", "needs a student, a what and a value"),
        ("bob,cg,1,\n8,cg,2,", "line 3: line 2 sets cg for bob too"),
        ("bob,same_as,7,\n7,same_as,bob,", "each lead to the other"),
        ("bob,same_as,Zoey,", "no student Zoey"),
    ],
)
def test_a_doubtful_adjustment_is_refused(tmp_path, rows, message):
    with pytest.raises(LabError, match=message):
        adjustments(tmp_path, HEADER + rows)


@pytest.mark.parametrize(
    ("stamp", "extension", "days"),
    [
        ("2027-03-02 07:59:00.000000 UTC", 0, 0),
        ("2027-03-02 07:59:01.000000 UTC", 0, 1),
        ("2027-03-02T07:59:01Z", 0.5, 0),
        ("2027-03-03 07:59:00", 0, 1),
        ("2027-03-04 00:00:00 -0800", 1, 2),
    ],
)
def test_each_day_begun_after_the_extension_counts(tmp_path, stamp, extension, days):
    config = Config(due=datetime.fromisoformat("2027-03-01T23:59:00-08:00"))
    with submissions_in(write(tmp_path, {"ann/trpo/timestamp.txt": stamp})) as (work,):
        late = days_late(Person("ann", "ann", submission=work), config, Timing())
    assert Lateness(late, extension).days_begun == days


@pytest.mark.parametrize(
    "text",
    [
        "folder,id,name\nann,01,Ann Lee\nteam,2,Bo\nteam,3,Cy\n,4,李\n",
        "Class list\n\nName;ID;Repository\nAnn Lee;01;https://example.com/rl/hw-ann.git\n"
        "Bo;2,0;hw-team/\nCy;3;HW-Team\n李;4;\n",
        '"identifier","github_username","github_id","name"\n'
        '"01","ann","","Ann Lee"\n"2","team","","Bo"\n"3","team","","Cy"\n"4","","","李"\n',
    ],
)
def test_a_roster_gives_ids_and_shows_who_is_missing(tmp_path, text):
    roster = read_roster(write(tmp_path, {"r.csv": text}) / "r.csv")
    found = people("hw-ann:", "hw-team:", "hw-stranger:", roster=roster).listed
    assert {(x.id, x.name, x.work and x.work.student, bool(x.doubts)) for x in found} == {
        ("01", "Ann Lee", "hw-ann", False),
        ("2", "Bo", "hw-team", False),
        ("3", "Cy", "hw-team", False),
        ("4", "李", None, False),
        ("", "", "hw-stranger", True),
    }


SLOT, ANSWER = "s0123456789", "abcdefabcd"


def marks(tmp_path, *rows):
    header = f"Question;Answer;Points;Comment;Saved\nq1;{SLOT}-{ANSWER};"
    found = Marks(PAPER)
    found.read_saved(write(tmp_path, {f"{i}.csv": header + row for i, row in enumerate(rows)}))
    return [(mark.points, mark.comment) for mark in found.standing(SLOT, ANSWER)]


@pytest.mark.parametrize(
    ("rows", "standing"),
    [
        (["2,5;'=good;b1-5"], [(2.5, "=good")]),
        (["3;later;b1-20", "1;earlier;b1-3"], [(3, "later")]),
        (["1;;b1-5", ";;b2-9"], [(1, "")]),
        (["1;;b1-5", "2;;b2-9"], [(1, ""), (2, "")]),  # for a person to settle
    ],
)
def test_a_markers_last_save_counts_and_never_beats_anothers(tmp_path, rows, standing):
    assert marks(tmp_path, *rows) == standing


@pytest.mark.parametrize("points", ["4", "-1", "nan", "good"])
def test_an_impossible_mark_is_refused(tmp_path, points):
    with pytest.raises(LabError, match="0.csv, line 2: .* from 0 to 3"):
        marks(tmp_path, points)


def test_work_that_could_not_be_graded_gets_a_total_by_hand(tmp_path, capsys):
    files = {"class/pdf/a.pdf": "%PDF-1.7", "class/none/trpo.ipynb": notebook({})}
    files |= {
        "roster.csv": "folder,id\npdf,1\nnone,2\nabsent,3\n",
        "m.csv": "question,answer,points",
    }
    write(tmp_path, files)
    out = tmp_path / "out"
    options = (
        tmp_path / "class",
        out,
        f"--roster={tmp_path}/roster.csv",
        f"--marks={tmp_path}/m.csv",
    )
    rows = grade(*options)
    assert [x["status"] for x in rows.values()] == ["no submission", "graded", "could not grade"]
    assert "submission.zip" in (out / "feedback/pdf.html").read_text("utf-8")

    written = "".join(f"1,{name},1,\n" for name in PAPER.questions)
    write(out, {"adjustments.csv": HEADER + written + "none,add,-5,\n"})
    rows = grade(*options)
    assert (rows["pdf"]["written"], rows["pdf"]["total"], rows["none"]["total"]) == ("7", "", "0")
    assert "For a total, set these" in rows["pdf"]["note"]

    code = "".join(f"pdf,{name},5,Read by eye\n" for name in RIGHT)
    write(out, {"adjustments.csv": HEADER + written + code})
    assert grade(*options)["pdf"]["total"] == "37"

    before = (out / "grades.csv").read_bytes()
    write(out, {"adjustments.csv": HEADER + "pfd,add,1,\n"})
    assert main(["grade", str(options[0]), f"--out={out}"]) == 1
    assert "nearest is pdf" in capsys.readouterr().err
    assert (out / "grades.csv").read_bytes() == before
