"""The class list: who there is, whose work counts for them, and their row of the sheet."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cache

from trpo_lab.errors import LabError

from .roster import Enrolled, owners
from .sheets import Seat, Sheet
from .submission import Submission
from .tables import nearest, plain_id, unguarded

ANONYMOUS = (
    "the download is anonymous, and the sheet has no anonymous ids. Turn anonymous grading off or "
    "post the grades, and download both again"
)


@dataclass(eq=False)
class Person:
    """A student, or a group that has handed in as one."""

    student: str
    id: str
    name: str = ""
    submission: Submission | None = None  # their own
    partner: "Person | None" = None  # whose work counts in its place
    is_member: bool = False  # the partner is their group
    is_group: bool = False  # the sheet lists its members
    is_listed: bool = True  # in grades.csv; a mere row of the sheet is not
    is_enrolled: bool = False  # the id is from the roster
    seats: list[Seat] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    why_unmatched: str = ""

    @property
    def lineage(self) -> list["Person"]:
        """From this person to the one whose work counts."""
        return [self, *(self.partner.lineage if self.partner else [])]

    @property
    def work(self) -> Submission | None:
        return self.lineage[-1].submission


class People:
    def __init__(
        self, submissions: list[Submission], roster: list[Enrolled] | None, sheet: Sheet | None
    ) -> None:
        self.all = [Person(one.student, one.id, one.name, one) for one in submissions]
        self.is_complete = roster is not None or sheet is not None  # it has those without work
        self.is_anonymous = roster is None and all(one.is_anonymous for one in submissions)
        self.seated: dict[Seat, Person] = {}
        self.unmatched: list[str] = []  # submissions without a row
        self.taken_for_groups: list[Person] = []
        if roster is not None:
            self._enrol(roster)
        if sheet:
            self._seat(sheet)

    @property
    def listed(self) -> list[Person]:
        return sorted((x for x in self.all if x.is_listed), key=lambda person: person.student)

    def find(self, text: str) -> Person:
        """By `student`, else by `id`, else by another id or the name. They are then listed."""
        wanted = plain_id(text)
        for keys in (
            lambda x: [wanted] * (x.student == unguarded(text) and not wanted.isdigit()),
            lambda x: [x.student, x.id],
            lambda x: [x.name, *(k for s in self._own_seats(x) for k in (*s.ids, s.name))],
        ):
            found = [x for x in self.all if wanted in map(plain_id, keys(x))]
            if len(found) > 1:
                whom = " or ".join(x.student if x.is_listed else x.name for x in found)
                raise LabError(f"{text} could be {whom}. Write one of those.")
            if found:
                if not found[0].is_listed:
                    found[0].is_listed, found[0].student = True, unguarded(text)
                return found[0]
        raise Unknown(f"there is no student {text}.{self.nearest(text)}")

    def nearest(self, text: str) -> str:
        names = (k for x in self.all for k in (x.name, x.id, x.student))
        return nearest(text, names)

    def _own_seats(self, person: Person) -> list[Seat]:
        return [seat for seat in person.seats if self.seated[seat] is person]

    def _enrol(self, roster: list[Enrolled]) -> None:
        by_student = owners(roster, [person.student for person in self.all])
        placed = set()
        for person in list(self.all):
            if not (team := by_student[person.student]):
                person.doubts.append("It is not in the roster.")
                continue
            person.id, person.name, person.is_enrolled = team[0].id, team[0].name, True
            for other in team[1:]:
                member = Person(other.id, other.id, other.name, None, person, is_member=True)
                member.is_enrolled = True
                self.all.append(member)
            placed |= {plain_id(one.id) for one in team}
        taken = {person.student for person in self.all}
        for one in roster:
            if plain_id(one.id) not in placed:
                student = one.folder if one.folder not in {"", *taken} else one.id
                self.all.append(Person(student, one.id, one.name, is_enrolled=True))
                placed.add(plain_id(one.id))
                taken.add(student)

    def _seat(self, sheet: Sheet) -> None:
        claims: dict[Seat, list[Person]] = {seat: [] for seat in sheet.seats}
        matcher = _Matcher(sheet)
        for person in self.all:
            if members := matcher.members(person):
                person.seats, person.is_group = members, True
            else:
                try:
                    person.seats = matcher.own(person)
                except LabError as error:
                    self.unmatched.append(f"{person.student}: {error}")
            for seat in person.seats:
                claims[seat].append(person)
        self.taken_for_groups = matcher.taken_for_groups
        for seat, claimants in claims.items():
            if len(claimants) == 1 and not claimants[0].is_group:
                self.seated[seat] = claimants[0]
                claimants[0].name = seat.name or claimants[0].name
                continue
            person = Person(seat.id, seat.id, seat.name, is_listed=False, seats=[seat])
            if len(claimants) == 1:
                person.partner, person.is_member = claimants[0], True
            elif claimants:
                names = ", ".join(x.student for x in claimants)
                person.why_unmatched = f"several submissions: {names}"
            elif self.is_anonymous:
                person.why_unmatched = "not to be found in an anonymous download"
            elif seat in matcher.refused:
                person.why_unmatched = "a submission has this id, and another name"
            self.seated[seat] = person
            self.all.append(person)


class Unknown(LabError):
    """Nobody has that name or id."""


class _Matcher:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.refused = sheet, set[Seat]()
        self.taken_for_groups: list[Person] = []
        self.by_id: dict[str, list[Seat]] = {}
        self.by_group: dict[str, list[Seat]] = {}
        for seat in sheet.seats:
            for key in {plain_id(text) for text in seat.ids if text}:
                self.by_id.setdefault(key, []).append(seat)
            self.by_group.setdefault(seat.group, []).append(seat)

    def members(self, person: Person) -> list[Seat]:
        work = person.submission
        group = work.group if work and not person.is_enrolled else ""
        return self.by_group.get(group, []) if group else []

    def own(self, person: Person) -> list[Seat]:
        """Raises, with the reason, if there is none or a doubt."""
        work, wanted = person.submission, plain_id(person.id)
        platform = work.platform if work and not person.is_enrolled else None
        is_its_sheet = platform is not None and platform.sheet is type(self.sheet)
        if work and work.is_anonymous and not person.is_enrolled:
            raise LabError(ANONYMOUS)
        seats = self.by_id.get(wanted, [])
        if is_its_sheet and self.sheet.has_own_ids:
            seats = [seat for seat in seats if plain_id(seat.ids[0]) == wanted]
        elif len({seat.id for seat in seats}) > 1:
            seats = [x for x in seats if platform and plain_id(x.ids[0]) == wanted] or seats
        if len({seat.id for seat in seats}) > 1:
            raise LabError(f"{person.id} is an id of several rows. Choose with --id-column")
        if not seats:
            raise LabError(f"{'submitted' if work else 'in the roster'}, but is not in the sheet")
        if person.name and seats[0].name and not agree(person.name, seats[0].name):
            # A roster may have a nickname, and a download a group's name.
            may_differ = not platform or (is_its_sheet and self.sheet.names_one_member)
            if not may_differ or any(agree(person.name, x.name) for x in self.sheet.seats):
                self.refused.update(seats)
                raise LabError(
                    f"the sheet has {seats[0].name} under the id {person.id}, not {person.name}. "
                    "Is it this assignment's? If so, give the right id with --roster"
                )
            self.taken_for_groups += [person] * bool(platform)
        return seats


def agree(in_file: str, in_sheet: str) -> bool:
    """Whether they are one name. A file's name may lose accents and spaces, or gain a user name."""
    for ours, theirs in zip(_spellings(in_file), _spellings(in_sheet), strict=True):
        joined = "".join(ours)
        if joined and (
            sorted(joined) == sorted("".join(theirs))
            or (len(theirs) > 1 and all(word in joined for word in theirs))
            or (len(ours) > 1 and set(ours) <= set(theirs))
        ):
            return True
    return False


@cache
def _spellings(name: str) -> list[list[str]]:
    """Its words without accents, and without the accented letters."""
    name = re.sub("['’]", "", name.casefold())
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    in_ascii = unicodedata.normalize("NFC", name).encode("ascii", "ignore").decode()
    return [re.findall(r"[^\W_]+", text) for text in (plain, in_ascii)]
