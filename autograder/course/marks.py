"""What markers entered in nbgrader, and how it joins a student's result."""

from dataclasses import dataclass, field, replace

from .results import Result


@dataclass(frozen=True)
class Mark:
    question: str
    points: float | None  # None until it is marked
    most: float
    comment: str = ""


@dataclass(frozen=True)
class Marked:
    """One student's marks."""

    written: list[Mark] = field(default_factory=list)
    overrides: dict[str, float] = field(default_factory=dict)  # exercise -> points set by hand
    outdated: bool = False  # they were given to other answers than those now handed in

    @property
    def total(self) -> float | None:
        if self.outdated or any(m.points is None for m in self.written):
            return None
        return sum(mark.points or 0 for mark in self.written)

    def applied_to(self, result: Result) -> Result:
        scores, doubts = [], list(result.doubts)
        for score in result.scores:
            points = self.overrides.get(score.exercise, score.points)
            if points != score.points:
                change = f"set by hand in nbgrader, from {score.points:g} to {points:g}."
                doubts.append(f"{score.exercise} was {change}")
                score = replace(
                    score, points=points, text=f"{score.text}\n\nThe points were {change}"
                )
            scores.append(score)
        return replace(result, scores=scores, doubts=doubts)


@dataclass(frozen=True)
class Marks:
    most: float  # for the written questions
    by_student: dict[str, Marked]
    rubric_stamp: str = ""  # of the rubric that nbgrader grades the code with
