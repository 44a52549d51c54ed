"""Grade sheets are filled in by id, and no other byte changes."""

import pytest
from helpers import write

from autograder.course.sheets import Sheet
from trpo_lab import LabError

SHEETS = {
    "canvas": "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (11),TRPO lab (12),Final Score\n"
    "    Points Possible,,,,,5.00,100.00,(read only)\n"
    '"Lee, Zoë",101,0042,zlee,A,4.50,{},90\n'
    '"Ng, ""Bo""",102,101,bng,"A\nB",3,7,60\n',
    "moodle": "Identifier,Full name,Status,Grade,Maximum Grade,Last modified (grade)\r\n"
    "Participant 101,Zoë Lee,Submitted,{},100.00,-\r\nParticipant 102,Bo Ng,None,,100.00,-\r\n",
    "moodle in German": "ID,Vollständiger Name,Status,Bewertung,Bestwertung,Zuletzt geändert\n"
    'Teilnehmer/in101,Zoë Lee,Abgegeben,{c},"100,00",-\nTeilnehmer/in102,Bo,Keine,,"100,00",-\n',
    "moodle in French": "Identifiant;Nom complet;Statut;Note;Note maximale;Dernière modification\n"
    "Participant101;Zoë Lee;Remis;{s};100,00;-\nParticipant102;Bo;Non;;100,00;-",
    "blackboard": '"Last Name"\t"Username"\t"TRPO [Total Pts: 100 Score] |1234"\n'
    '"Zoë"\t"101"\t"{}"\n"Ng"\t"102"\t"Needs Grading"\n',
}


def sheet(tmp_path, content, column=None):
    return Sheet(write(tmp_path, {"s.csv": content}) / "s.csv", column)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("title", ["", "Grades for 2026\n\n"])
@pytest.mark.parametrize("platform", SHEETS)
def test_only_the_grade_changes(tmp_path, platform, encoding, title):
    text = title + SHEETS[platform]
    found = sheet(tmp_path, text.format("", c="", s="").encode(encoding))
    content, unmatched = found.filled({"101": 87.5, "999": 1})
    assert content == text.format("87.5", c='"87,5"', s="87,5").encode(encoding)
    assert found.factor(100, scale=False) == 1
    assert [line.split(":")[0] for line in unmatched] == ["999", "102"]


def test_no_grade_leaves_the_cell_alone(tmp_path):
    text = SHEETS["canvas"].format("55")
    content, unmatched = sheet(tmp_path, text).filled({"101": None})
    assert content == text.encode() and "101: no grade yet" in unmatched[0]


def test_what_is_in_doubt_is_refused(tmp_path):
    canvas = SHEETS["canvas"].format("").replace("TRPO lab", "Homework 4")
    with pytest.raises(LabError, match=r"--column: Quiz \(11\); Homework 4 \(12\)"):
        sheet(tmp_path, canvas)
    with pytest.raises(LabError, match="out of 100.00.*--scale"):
        sheet(tmp_path, canvas, "homework 4").factor(120, scale=False)
    assert sheet(tmp_path, canvas, "homework 4").factor(200, scale=True) == 0.5
    with pytest.raises(LabError, match="--column"):
        sheet(tmp_path, "Student,ID,Quiz (11)\nAnn,1,4\n")
    for content, reason in [
        ("a,b\n1,2\n", "no column ID"),
        (b"PK\3\4", "spreadsheet"),
        ("", "no column"),
    ]:
        with pytest.raises(LabError, match=reason):
            sheet(tmp_path, content)
