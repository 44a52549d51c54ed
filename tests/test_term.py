"""A whole term on each platform's files: a pair, late work, marks, a resubmission and a regrade."""

import zipfile

import pytest
from bs4 import BeautifulSoup
from helpers import NO_DAMPING, grade, notebook, read_csv, write, zip_of

COURSE_TOML = """version = 1
due = 2027-03-01T23:59:00-08:00
skip_questions = ["q4", "q5", "q6", "q7"]
[late]
percent_per_day = 10
"""  # 100 for the code, and 3 for each of three questions
NAMES = {
    "ann": ("Ann", "Lee"),
    "bo": ("Bo", "Ng"),
    "cy": ("Çağrı", "Öz"),
    "dee": ("Dee", "O'Neil"),
    "eli": ("英", "李"),
    "fay": ("Fay", "Roy"),
}
ROWS = [(who, *name, 101 + i) for i, (who, name) in enumerate(NAMES.items())]


class Canvas:
    ids = {who: str(id) for who, _, _, id in ROWS}
    column = "TRPO [week 4] (77)"
    sheet = f"Student,ID,SIS Login ID,Section,{column}\nPoints Possible,,,,109.00\n" + "".join(
        f'"{last}, {first}",{id},{who},A,\n' for who, first, last, id in ROWS
    )
    reply = "leeann_101_9000_feedback.html"

    def file(self, who):
        name = "".join(reversed(NAMES[who])).lower().replace("'", "")
        return f"{name}_{'LATE_' * (who == 'cy')}{self.ids[who]}_9000_trpo.ipynb"


class Moodle:
    ids, column = Canvas.ids, "Grade"
    sheet = "\ufeffIdentifier,Full name,Status,Grade,Maximum Grade,Feedback comments\n" + "".join(
        f"Participant {id},{first} {last},Submitted for grading"
        f"{' - 2 days 3 hours late' * (who == 'cy')},,109.00,\n"
        for who, first, last, id in ROWS
    )
    reply = "Ann Lee_101_assignsubmission_file_/feedback.html"

    def file(self, who):
        name = " ".join(NAMES[who]).replace("'", "")
        return f"{name}_{self.ids[who]}_assignsubmission_file/trpo.ipynb"


class Blackboard:
    ids, column = {who: who for who in NAMES}, "TRPO [Total Pts: 109 Score] |4242"
    sheet = f"Last Name,First Name,Username,{column}\n" + "".join(
        f"{last},{first},{who},Needs Grading\n" for who, first, last, _ in ROWS
    )
    reply = None

    def file(self, who):
        when = "03-04-03-00-00" if who == "cy" else "03-01-23-58-59"
        return f"TRPO_{who}_attempt_2027-{when}_trpo.ipynb"


def work(who, **changes):
    return notebook(**{f"q{n}": f"Words of {who} on {n}." for n in (1, 2, 3)} | changes)


def mark(out, question, points):
    """What a marking page saves. `points` is by words of the answer."""
    page = BeautifulSoup((out / f"marking/{question}.html").read_bytes(), "html.parser")
    return "question,answer,points,comment\n" + "".join(
        f"{question},{card['id']},{given},Remark on {words}\n"
        for card in page.select("article")
        for words, given in points.items()
        if words in card.select_one(".answer").text
    )


@pytest.mark.parametrize("platform", [Canvas(), Moodle(), Blackboard()], ids=type)
@pytest.mark.slow
def test_a_whole_term(tmp_path, platform, capsys):
    out, ids = tmp_path / "grades", platform.ids
    handed = {who: work(who, fvp_autograd=NO_DAMPING) for who in ("cy", "dee", "eli")}
    handed["ann"] = work("ann")
    write(tmp_path, {"course/course.toml": COURSE_TOML, "export.csv": platform.sheet})
    (tmp_path / "marks").mkdir()

    def run(*options):
        files = {platform.file(who): book for who, book in handed.items()}
        download = write(tmp_path, {"download.zip": zip_of(files)}) / "download.zip"
        rows = grade(download, out, "--course", tmp_path / "course", *options).values()
        return {who: row for who in ids for row in rows if row["id"] == ids[who]}

    def totals(rows):
        return {who: row["total"] for who, row in rows.items()}

    def page(row):
        return BeautifulSoup((out / row["feedback"]).read_bytes(), "html.parser").text

    def decide(*lines):
        with (out / "adjustments.csv").open("a", encoding="utf-8") as file:
            file.writelines(f"{ids[who]},{rest}\n" for who, rest in lines)

    # The first look. Only Blackboard's download says by how much Çağrı is late.
    first = {Canvas: "", Moodle: "96", Blackboard: "67.2"}[type(platform)]
    assert totals(run()) == {"ann": "100", "cy": first, "dee": "96", "eli": "96"}
    assert (out / "adjustments.csv").read_text("utf-8-sig").split() == ["student,what,value,reason"]

    # Three markers take a question each.
    given = {
        "q1": {"of ann": 3, "of cy": 2, "of dee": 1, "of eli": 0},
        "q2": {"of ann": 2.5, "of cy": 1, "of dee": 0, "of eli": 3},
        "q3": {"of ann": 3, "of cy": 1, "of dee": 2, "of eli": 1},
    }
    write(tmp_path / "marks", {f"marks-{q}.csv": mark(out, q, x) for q, x in given.items()})
    decide(
        ("bo", f"same_as,{ids['ann']},Worked as a pair"),
        ("cy", "extension,1,Was ill"),
        ("dee", "fvp_autograd,13,Nearly there"),
        *[("cy", "days_late,2.1,")] * isinstance(platform, Canvas),
    )
    options = "--marks", tmp_path / "marks", "--sheet", tmp_path / "export.csv"
    rows = run(*options)
    # Çağrı has 96 + 4, and is 3 - 1 days late. Dee has 85 + 13 + 3.
    assert totals(rows) == {"ann": "108.5", "bo": "108.5", "cy": "80", "dee": "101", "eli": "100"}
    columns = "raw", "penalty", "adjustment", "days_late"
    assert [rows["cy"][name] for name in columns] == ["100", "20", "0", "2"]
    assert "Was ill" in page(rows["cy"]) and "Worked as a pair" in page(rows["bo"])
    assert "Words of dee on 2" in page(rows["dee"]) and "Nearly there" in page(rows["dee"])
    assert page(rows["dee"]).count("Remark on of dee") == 3
    (tmp_path / "export.csv").write_bytes((out / "sheet.csv").read_bytes())  # it is uploaded

    # Dee hands in again: neither the old mark nor the hand-set score may stay.
    handed["dee"] = work("dee", q2="Second thoughts.")
    dee = run(*options)["dee"]
    assert dee["total"] == "" and dee["note"].count("has changed") == 2
    assert page(dee).count("Remark on of dee") == 2 and "Nearly there" not in page(dee)

    # That is settled, and a regrade is granted.
    write(tmp_path / "marks", {"marks-q2 (1).csv": mark(out, "q2", {"Second thoughts": 3})})
    lines = (out / "adjustments.csv").read_bytes().splitlines(keepends=True)
    write(out, {"adjustments.csv": b"".join(x for x in lines if b"Nearly" not in x)})
    decide(("eli", "q1,2,Read again"), ("eli", "add,-0.5,No name on it"))
    before = (out / "adjustments.csv").read_bytes()
    capsys.readouterr()
    rows, said = run(*options), capsys.readouterr().out
    expected = {"ann": "108.5", "bo": "108.5", "cy": "80", "dee": "106", "eli": "101.5"}
    assert totals(rows) == expected and (out / "adjustments.csv").read_bytes() == before
    assert "Read again" in page(rows["eli"]) and "No name on it" in page(rows["eli"])
    assert "李" in page(rows["eli"])
    report = BeautifulSoup((out / "report.html").read_bytes(), "html.parser").text
    assert "101 -> 106" in said and "100 -> 101.5" in said and "will change" in report
    uploaded = [row[platform.column] for row in read_csv(out / "sheet.csv")][-6:]
    assert uploaded[:5] == list(expected.values()) and uploaded[5] in ("", "Needs Grading")
    assert f"{ids['fay']}: no submission" in (out / "unmatched.txt").read_text("utf-8")
    if platform.reply:
        with zipfile.ZipFile(out / "feedback.zip") as archive:
            assert archive.read(platform.reply) == (out / rows["ann"]["feedback"]).read_bytes()
    if isinstance(platform, Moodle):
        assert "Read again" in read_csv(out / "sheet.csv")[4]["Feedback comments"]

    run(*options, "--keep-filled")
    assert (out / "sheet.csv").read_bytes() == (tmp_path / "export.csv").read_bytes()
