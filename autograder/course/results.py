"""One student's result, and how a submission becomes one."""

import hashlib
import re
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from itertools import groupby
from pathlib import Path

from trpo_lab.answers.find import Answer, Found, files_under, find_in
from trpo_lab.answers.load import why_nothing
from trpo_lab.errors import LabError
from trpo_lab.files import read_json, write_json
from trpo_lab.functions import EXERCISES

from ..grading import Score
from .archives import Unpacker
from .collect import Submission

VERSION = 1
GRADED, UNGRADABLE, AMBIGUOUS = "graded", "could not grade", "ambiguous"
MAX_ATTEMPTS = 4  # different answers to one exercise that are run


@dataclass
class Result:
    student: str
    id: str
    status: str = GRADED
    reason: str = ""  # why there is no grade
    scores: list[Score] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # why a person should look, grade or no grade
    key: str = ""  # a digest of everything that the result depends on

    @property
    def total(self) -> float | None:
        return round(sum(s.points for s in self.scores), 6) if self.status == GRADED else None

    def save(self, path: Path) -> None:
        write_json(path, {"version": VERSION} | asdict(self))

    @classmethod
    def read(cls, path: Path) -> "Result":
        data = read_json(path, VERSION)
        del data["version"]
        data["scores"] = [Score(**score) for score in data["scores"]]
        return cls(**data)


def file_name(student: str) -> str:
    """Safe on every system, and different for different students even where case is ignored."""
    plain = unicodedata.normalize("NFKD", student).encode("ascii", "ignore").decode()
    plain = re.sub(r"[^\w-]+", "_", plain).strip("_-").lower()[:60]
    digest = hashlib.sha256(student.encode("utf-8", "replace")).hexdigest()[:8]
    return plain if plain == student else f"{plain}-{digest}"


def unpack(submission: Submission, folder: Path) -> Unpacker:
    unpacker = Unpacker(folder)
    for entry in submission.entries:
        unpacker.add(entry)
    return unpacker


def search(submission: Submission) -> Found:
    """Never raises: what is wrong with one submission must not stop the rest."""
    with tempfile.TemporaryDirectory() as name:
        try:
            unpacker = unpack(submission, Path(name))
            found = find_in(files_under(Path(name)), Path(name))
        except LabError as error:
            return Found(unreadable=[f"Refused: {error}"])
        except Exception as error:
            return Found(unreadable=[f"It could not be searched ({type(error).__name__})."])
    found.repairs = list(dict.fromkeys(submission.notes + unpacker.notes + found.repairs))[:100]
    found.unreadable += unpacker.unreadable
    return found


def assess(result: Result, found: Found, score: Callable[[str, Answer | None], Score]) -> Result:
    """Fill in `result`. Where there are several answers, all are run, to see if it matters."""
    result.repairs = found.repairs
    damage = found.unreadable[:3] + [note for note in found.repairs if "damaged" in note]
    if not found.attempts and (damage or not found.seen):
        result.status = UNGRADABLE
        result.reason = why_nothing(Found(unreadable=damage))
        return result

    disputes: list[str] = []
    by_file: dict[str, float] = defaultdict(float)
    for name in EXERCISES:
        attempts = found.attempts.get(name, [])
        # Each file's first choice, and then the definitions that it passed over.
        firsts = [next(same) for _, same in groupby(attempts, lambda answer: answer.file)]
        others = [answer for answer in attempts if answer not in firsts]
        scores = [score(name, answer) for answer in (firsts + others)[:MAX_ATTEMPTS]]
        chosen = scores[0] if scores else score(name, None)
        result.scores.append(chosen)
        for answer, its in zip(firsts, scores, strict=False):
            by_file[answer.file] += its.points
        each = "; ".join(f"{s.origin} earns {s.points:g}" for s in scores)
        if len(firsts) > MAX_ATTEMPTS or len({s.points for s in scores[: len(firsts)]}) > 1:
            disputes.append(name)
        elif any(s.points > chosen.points for s in scores):
            result.doubts.append(
                f"{name} has several versions; the one listed first was graded: {each}."
            )
        elif len(attempts) > 1:
            result.repairs.append(f"{name}: {len(attempts)} versions; {chosen.origin} was graded")
        if chosen.status != "passed" and name in found.passed_over:
            result.doubts.append(f"{name} is in {found.passed_over[name]} too; a cell comes first.")
        if chosen.status in ("timed out", "crashed", "does not load"):
            result.doubts.append(f"{name}: {chosen.status}.")
        elif chosen.status == "wrong" and not chosen.mistake:
            result.doubts.append(f"{name} passes the public cases, and fails hidden ones.")

    if missing := [name for name in EXERCISES if name not in found.attempts]:
        result.doubts += damage
        if lost := [name for name in missing if name not in found.seen]:
            result.doubts.append(f"Not found, even as a stub: {', '.join(lost)}.")
        elif not found.attempts:
            result.doubts.append("All six are blank: this may be the wrong file.")
            result.doubts += [f"{note}." for note in found.repairs if "earlier upload" in note]
    if disputes:
        result.status, result.scores = AMBIGUOUS, []
        totals = "; ".join(f"{file} earns {points:g}" for file, points in by_file.items())
        result.reason = (
            f"Several files hold answers, and differ on {', '.join(disputes)}: {totals}."
        )
    return result
