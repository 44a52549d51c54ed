"""Which planted copies the report lists, whom else, and how its time and memory grow."""

import argparse
import re
import tempfile
import tracemalloc
from dataclasses import replace
from pathlib import Path
from random import Random
from time import perf_counter

from bs4 import BeautifulSoup

from autograder.course.folder import open_course
from autograder.course.likeness.earlier import read_earlier
from autograder.course.likeness.find import likenesses
from autograder.course.notebooks import notebooks
from autograder.course.written import Paper
from benchmarks.written_class import Student, read_class, write_class
from trpo_lab.cli import main as command


def listed(report: Path) -> list[set[str]]:
    page = BeautifulSoup(report.read_bytes(), "html.parser")
    return [{x.text for x in case.select("summary bdi")} for case in page.select(".likeness")]


def copies(folder: Path) -> None:
    students = read_class()
    command(["grade", str(write_class(students, folder / "class")), "--out", str(folder / "out")])
    groups, planted = listed(folder / "out" / "report.html"), set[str]()
    for copy in (x for x in students if "copy_of" in x):
        planted |= (pair := {copy["name"], copy["copy_of"]})
        print("found " if any(pair <= x for x in groups) else "MISSED", *pair, copy["disguise"])
    others = {x["name"] for x in students} - planted
    wrongly = sorted(others.intersection(set().union(*groups)))
    print(f"{len(wrongly)} of {len(others)} others are listed:", *wrongly)


def mixed(count: int, rng: Random) -> list[Student]:
    """Each part is another student's, and a quarter of its words are replaced."""
    pool = read_class()
    words = re.findall(r"\w+", " ".join(x.get("q5", "") for x in pool))

    def part(name: str) -> str:
        text = rng.choice([x[name] for x in pool if name in x])
        swap = name.startswith("q")
        return re.sub(
            r"\w+", lambda m: rng.choice(words) if swap and rng.random() < 0.25 else m[0], text
        )

    names = [name for name in pool[0] if name != "name"]
    return [{"name": f"s{n}"} | {name: part(name) for name in names} for n in range(count)]


def scaling(folder: Path) -> None:
    course = open_course()
    paper = Paper({name: book.cells for name, book in notebooks(course, "source").items()})
    for count in (300, 1000, 3000):
        path = write_class(mixed(count, Random(0)), folder / str(count))
        start = perf_counter()
        writings = [replace(x, source="") for x in read_earlier(path, folder, course, paper)]
        read = perf_counter()
        found, done = likenesses(writings, course, paper), perf_counter()
        tracemalloc.start()
        likenesses(writings, course, paper)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        times = f"{read - start:.1f} s to read, {done - read:.1f} s to compare"
        print(f"{count}: {times}, in {peak:.0f} MB; {len(found)} listed", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["copies", "scaling"])
    what = parser.parse_args().what
    with tempfile.TemporaryDirectory() as folder:
        (scaling if what == "scaling" else copies)(Path(folder))


if __name__ == "__main__":
    main()
