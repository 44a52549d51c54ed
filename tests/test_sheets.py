"""Grade sheets are filled in by id and name, and no other byte changes."""

import csv
import io
import random
import zipfile

import pytest
from helpers import grade, script, write, zip_of

from autograder.course import collect, platforms
from autograder.course.collect import submissions_in
from autograder.course.people import People
from autograder.course.platforms import read_sheet
from autograder.course.sheets import Sheet
from autograder.course.submission import Named, Platform, Submission
from autograder.course.tables import number, split
from autograder.course.totals import Grade
from autograder.course.upload import fill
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


ZOE = "leezoe_101_5_a.py"  # as Canvas names a file


def sheet(tmp_path, content, *columns):
    return read_sheet(write(tmp_path, {"s.csv": content}) / "s.csv", *columns)


def filled(found, totals, keep_filled=False):
    """`totals`, out of 100, are by the name of a file in the download."""
    download = write(found.path.parent, {"d.zip": zip_of(dict.fromkeys(totals, ""))}) / "d.zip"
    with submissions_in(download) as submissions:
        people = People(submissions, None, found)
    grades = {
        one: Grade(one, raw=total, penalty=0)
        for one in people.listed
        for name, total in totals.items()
        if one.student in name
    }
    return fill(found, people, grades, found.factor(100, scale=True), keep_filled)


def cells(upload):
    return {cell.seat.id: cell.new for cell in upload.cells}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("title", ["", "Grades for 2026\n\n"])
@pytest.mark.parametrize("platform", SHEETS)
def test_only_the_grade_changes(tmp_path, platform, encoding, title):
    text = title + SHEETS[platform]
    found = sheet(tmp_path, text.format("", c="", s="").encode(encoding))
    files = [ZOE, "999_999_6_a.py"] if platform == "canvas" else ["101.py", "999.py"]
    upload = filled(found, dict(zip(files, [87.5, 1], strict=True)))
    assert upload.content == text.format("87.5", c='"87,5"', s="87,5").encode(encoding)
    assert found.factor(100, scale=False) == 1
    assert [line[:3] for line in upload.unmatched] == ["999", "102"]


def test_no_grade_leaves_the_cell_alone(tmp_path):
    text = SHEETS["canvas"].format("55")
    upload = filled(sheet(tmp_path, text), {ZOE: None})
    assert upload.content == text.encode() and "101: no grade yet" in upload.unmatched[0]


@pytest.mark.parametrize(
    ("was", "keep_filled", "now", "changed", "kept"),
    [
        ("55", False, "90", 1, 0),
        ("0", False, "90", 1, 0),
        ("55", True, "55", 0, 1),
        ("90.00", False, "90.00", 0, 0),
        ("", True, "90", 0, 0),
        ("EX", False, "EX", 0, 1),
    ],
)
def test_a_filled_cell_never_changes_silently(tmp_path, was, keep_filled, now, changed, kept):
    upload = filled(sheet(tmp_path, SHEETS["canvas"].format(was)), {ZOE: 90}, keep_filled)
    assert upload.content == SHEETS["canvas"].format(now).encode()
    assert (len(upload.changed), len(upload.kept)) == (changed, kept)


GROUPS = (
    "Identifier,Full name,Status,Group,Grade,Maximum Grade\n"
    "Participant 1,Ann Lee,,Blue,,100\nParticipant 2,Bo Ng,,Red_A,,100\n"
    "Participant 3,Cy Oz,,Red_A,,100\n"
)


def test_a_moodle_groups_number_is_nobodys_id(tmp_path):
    totals = {"Red A_1_assignsubmission_file/a.py": 100, "Blue_2_assignsubmission_file/a.py": 20}
    assert cells(filled(sheet(tmp_path, GROUPS), totals)) == {"1": "20", "2": "100", "3": "100"}


@pytest.mark.parametrize(
    ("text", "file", "reason"),
    [
        (GROUPS, "Green_1_assignsubmission_file/a.py", "has Ann Lee under the id 1, not Green"),
        (GROUPS, "Bo Ng_1_assignsubmission_file/a.py", "has Ann Lee under the id 1, not Bo Ng"),
        (SHEETS["canvas"].format(""), "ngbo_101_5_a.py", "has Lee, Zoë under the id 101"),
        (SHEETS["canvas"].format(""), "anon_aB3dE_5_a.py", "the download is anonymous"),
        (SHEETS["canvas"].format(""), "101.py", "an id of several rows"),
    ],
)
def test_a_row_whose_name_disagrees_gets_no_grade(tmp_path, text, file, reason):
    upload = filled(sheet(tmp_path, text), {file: 100})
    assert upload.content == text.encode() and reason in upload.unmatched[0]


def test_a_canvas_group_is_one_member_and_the_rest_are_pointed_to_same_as(tmp_path):
    upload = filled(sheet(tmp_path, SHEETS["canvas"].format("")), {"team7_101_5_a.py": 100})
    assert cells(upload) == {"101": "100"} and "team7_101 went to Lee, Zoë" in upload.notices[0]
    assert "same_as" in upload.unmatched[0]


BOARD = 'Last Name,First Name,Username,"{}"\nLee,Ann,101,\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Student,ID,TRPO [Week 4] (12)\nPoints Possible,,100\nAnn,101,\n", "100"),
        ('Student,ID,TRPO (12)\n,,Manual Posting\nPoints Possible,,"1,000.00"\nAnn,101,\n', "1000"),
        ("Student;ID;TRPO (12)\nPoints Possible;;1.000,00\nAnn;101;\n", "1000"),
        (BOARD.format("TRPO [part 2] [Total Pts: 1,000 Score] |7"), "1000"),
        (BOARD.format("TRPO [Total Pts: 20 Percentage] |7"), "100"),
        ("Apellidos,Nombre,Usuario,TRPO [Puntos totales: 50 Puntuación] |7\nLee,Ann,101,\n", "50"),
        ("ID,フルネーム,ステータス,評点,最大評点\n参加者101,李 英,提出済み,,20.00\n", "20"),
    ],
)
def test_full_marks_are_the_sheets_full_marks(tmp_path, text, expected):
    assert cells(filled(sheet(tmp_path, text), {"101.py": 100})) == {"101": expected}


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
        (BOARD.format("TRPO [Total Pts: 20 Letter] |7"), "may not mean points"),
        ("First name,Last name,ID number,Assignment: TRPO (Real)\n", "Offline grading worksheet"),
        ("Student,ID,TRPO (12)\nPoints Possible,,1.250\nAnn,101,\n", "ambiguous"),
    ]:
        with pytest.raises(LabError, match=reason):
            sheet(tmp_path, content)
    own = sheet(tmp_path, "Who,Matrikel,Lab\nAnn,00101,\n", "lab", "matrikel")
    assert cells(filled(own, {"101.py": 7})) == {"00101": "7"}


def test_numbers_in_any_locale():
    known = {"2,5E+00": 2.5, "\u22123": -3, "'+2": 2, "1 000,5": 1000.5, "1,000.5": 1000.5, "５": 5}
    assert {text: number(text) for text in known} == known
    assert {number(text) for text in ("1,250", "nan", "inf", "1e3", "2-May", "")} == {None}


def test_fields_are_those_that_the_csv_module_wrote():
    rng = random.Random(0)
    for delimiter in ",;\t" * 50:
        rows = [
            ["".join(rng.choices('a",;\t\n é', k=rng.randrange(5))).strip() for _ in range(3)]
            for _ in range(4)
        ]
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
        assert [row.texts for row in split(text.getvalue(), delimiter)][:4] == rows


def test_a_new_platform_is_a_file_and_a_name(tmp_path, monkeypatch):
    """The recipe of docs/architecture.md, on a platform that is made up."""

    class Marksheet(Sheet):
        @staticmethod
        def fits(table):
            return table.column("end of line") is not None

        def grade_columns(self):
            return [self.table.column("marks")]

    class Chalk(Platform):
        name, sheet, feedback_upload = "Chalk", Marksheet, "Return All"

        @staticmethod
        def names(top):
            return "~" in top

        def read(self, path):
            number, _, file = path.partition("~")
            one = Submission(number, number, platform=Chalk, reply=f"{number}~")
            return Named(one, file) if file else None

    for module in (platforms, collect):
        monkeypatch.setattr(module, "PLATFORMS", (*platforms.PLATFORMS, Chalk))
    files = {"all/7~answers.py": script(), "all/7~notes.py": ""}
    write(tmp_path, {"d.zip": zip_of(files), "s.csv": "ID,Marks,End of line\n7,,#\n"})
    grade(tmp_path / "d.zip", tmp_path / "out", "--sheet", tmp_path / "s.csv")
    assert (tmp_path / "out/sheet.csv").read_bytes() == b"ID,Marks,End of line\n7,100,#\n"
    assert zipfile.ZipFile(tmp_path / "out/feedback.zip").namelist() == ["7~feedback.html"]
