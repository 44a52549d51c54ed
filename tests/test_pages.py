"""The marking pages, the report and the feedback of 300 students, in a real browser."""

import pytest
from browser import chromium
from helpers import NO_DAMPING, grade, notebook, read_csv, write

LONG = "Wolfeschlegelsteinhausenbergerdorff".ljust(80, "f")
NAMES = [f"student {n}" for n in range(295)] + [LONG, "李英", "محمد", "Zoë & 'Co'"]


def answer(name):
    return f"By {NAMES.index(name)}: $\\frac{{a}}{{b}}$ <img src=x onerror=alert(1)> {'y' * 200}"


@pytest.mark.slow
def test_a_class_is_marked_and_looked_through(tmp_path):
    folder, out = tmp_path / "class", tmp_path / "out"
    for name in NAMES:
        code = {"fvp_autograd": NO_DAMPING} if name in (LONG, "李英") else {}
        write(folder, {f"{name}/trpo.ipynb": notebook(q1=answer(name), **code)})
    write(folder, {"scan/a.pdf": "%PDF-1.7"})
    grade(folder, out, "--jobs=2")

    with chromium() as page:
        trouble = []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog.message))
        page.on("request", lambda x: x.url.startswith("http") and trouble.append(x.url))
        page.goto((out / "marking/q1.html").as_uri())
        assert page.locator("article").count() == 300 == page.locator("article mfrac").count() + 1
        assert not any(name in page.content() for name in ("student 17", LONG, "李英"))
        keys = page.keyboard
        for points, comment in [("2,5", '=Say why; "é"\n'), ("1", "Too short\n"), ("", "say")]:
            keys.type(points)
            keys.press("Tab")
            keys.type(comment)
        keys.press("ArrowDown")  # the first comment again, with its points
        keys.type("\n9\n")  # which is too much, and so stays put
        page.reload()
        assert page.inner_text("#progress") == "3 of 300 marked"
        keys.type("3\n" * 297)
        with page.expect_download() as saved:
            keys.press("Control+s")
        saved.value.save_as(tmp_path / "marks" / saved.value.suggested_filename)
        first = [x.split(":")[0] for x in page.locator("article .answer").all_inner_texts()[:3]]

        rows = grade(folder, out, "--marks", tmp_path / "marks")
        given = {f"By {i}": rows[name]["written"] for i, name in enumerate(NAMES)}
        assert [given.pop(x) for x in first] == ["2.5", "1", "2.5"] and {*given.values()} == {"3"}
        page.goto((out / rows[NAMES[int(first[2][3:])]]["feedback"]).as_uri())
        assert '=Say why; "é"' in page.inner_text("body") and page.locator(".answer mfrac").count()

        page.goto((out / "report.html").as_uri())
        listed = page.locator("#class tbody tr:visible")
        assert listed.count() == 300 and page.locator(".look a").all_inner_texts() == ["scan"]
        assert page.locator(".mistake a").all_text_contents() == [LONG, "李英"]
        page.click("#class button:text-is('total')")
        totals = page.locator("#class tbody td:nth-child(3)").all_inner_texts()
        expected = sorted(
            (x["total"] for x in read_csv(out / "grades.csv") if x["total"]), key=float
        )
        assert totals == [*expected, ""]
        for typed, name in (("zoe", "Zoë & 'Co'"), ("李", "李英")):
            page.fill("#search", typed)
            assert listed.count() == 1
            listed.locator("a").click()
            assert name in page.inner_text("h1")
            page.go_back()

        page.set_viewport_size({"width": 360, "height": 700})
        page.emulate_media(color_scheme="dark")
        for path in ("report.html", "marking/q1.html", rows[LONG]["feedback"]):
            page.goto((out / path).as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
            assert page.evaluate("getComputedStyle(document.body).color") == "rgb(230, 230, 230)"
        assert trouble == []
