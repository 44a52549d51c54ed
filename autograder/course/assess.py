"""From the answers that were found to a result, with the doubts that a person should settle."""

from collections import defaultdict
from collections.abc import Callable
from itertools import groupby

from trpo_lab.homework.answers.find import Answer, Found
from trpo_lab.homework.answers.load import why_nothing
from trpo_lab.homework.exercise import Exercise

from ..grading import Score, Terms
from .results import AMBIGUOUS, UNGRADABLE, Result

MAX_ATTEMPTS = 4  # different answers to one exercise that are run
Scorer = Callable[[Exercise, Answer | None], Score]


def assess(result: Result, found: Found, terms: Terms, score: Scorer) -> Result:
    """Fill in `result`. Where there are several answers, all are run, to see if it matters."""
    result.repairs = found.repairs
    damage = found.unreadable[:3] + [note for note in found.repairs if "damaged" in note]
    if not found.attempts and (damage or not found.seen):
        result.status = UNGRADABLE
        result.reason = why_nothing(damage)
        return result

    # Other points are for the whole class, and the report says so once. Other exercises are not.
    rubric = terms.rubric
    result.doubts += rubric.differences([s for s in found.stamps if not rubric.same_exercises(s)])
    disputes: list[str] = []
    by_file: dict[str, float] = defaultdict(float)
    for exercise in terms.assignment.graded:
        name = exercise.name
        attempts = found.attempts.get(name, [])
        # Each file's first choice, and then the definitions that it passed over.
        firsts = [next(same) for _, same in groupby(attempts, lambda answer: answer.file)]
        others = [answer for answer in attempts if answer not in firsts]
        scores = [score(exercise, answer) for answer in (firsts + others)[:MAX_ATTEMPTS]]
        chosen = scores[0] if scores else score(exercise, None)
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

    if missing := [name for name in terms.rubric.points if name not in found.attempts]:
        result.doubts += damage
        if lost := [name for name in missing if name not in found.seen]:
            result.doubts.append(f"Not found, even as a stub: {', '.join(lost)}.")
        elif not found.attempts:
            result.doubts.append("All exercises are blank: this may be the wrong file.")
            result.doubts += [f"{note}." for note in found.repairs if "earlier upload" in note]
    if disputes:
        result.status, result.scores = AMBIGUOUS, []
        totals = "; ".join(f"{file} earns {points:g}" for file, points in by_file.items())
        result.reason = (
            f"Several files hold answers, and differ on {', '.join(disputes)}: {totals}."
        )
    return result
