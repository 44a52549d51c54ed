"""From a submission's files to the answers in them."""

import tempfile
from pathlib import Path

from trpo_lab.errors import LabError
from trpo_lab.homework.answers.find import Found, files_under, find_in
from trpo_lab.homework.assignment import Assignment

from .archives import Unpacker
from .collect import Submission


def unpack(submission: Submission, folder: Path) -> Unpacker:
    unpacker = Unpacker(folder)
    for entry in submission.entries:
        unpacker.add(entry)
    return unpacker


def search(submission: Submission, assignment: Assignment) -> Found:
    """Never raises: what is wrong with one submission must not stop the rest."""
    with tempfile.TemporaryDirectory() as name:
        try:
            unpacker = unpack(submission, Path(name))
            found = find_in(files_under(Path(name)), Path(name), assignment.exercises)
        except LabError as error:
            return Found(unreadable=[f"Refused: {error}"])
        except Exception as error:
            return Found(unreadable=[f"It could not be searched ({type(error).__name__})."])
    found.repairs = list(dict.fromkeys(submission.notes + unpacker.notes + found.repairs))[:100]
    found.unreadable += unpacker.unreadable
    for name in assignment.given:  # they are the hand-out's, and no sign of work
        found.attempts.pop(name, None)
    return found
