"""`--roster`: whose each folder or repository is, and who should have one."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from trpo_lab.errors import LabError

from .tables import Row, Table, folded, plain_id, unguarded

_FOLDERS = "folder,repository,repo,directory,submission,student repository name,github username"
_KEYS = (*_FOLDERS.split(","), "student", "username", "name")
_IDS = "id,identifier,roster identifier,student id,sis user id,sis login id,username,email"


@dataclass(frozen=True)
class Enrolled:
    folder: str
    id: str
    name: str


def read_roster(path: Path) -> list[Enrolled]:
    def is_header(row: Row, below: Row) -> bool:
        return bool(set(map(folded, row.texts)) & set(_IDS.split(",")))

    lack = "needs a header row with the columns folder and id; name is optional."
    table = Table(path, is_header, lack)
    id = table.column(*_IDS.split(","))
    key, name = table.column(*_KEYS), table.column("name", "full name", "student")
    if key is None and sum(map(bool, table.header.texts)) > 1:
        raise LabError(f"{path} {lack}")
    if not table.rows:
        raise LabError(f"{path} lists nobody.")
    roster = []
    for row in table.rows:
        if not row[id]:
            raise table.error(row, f"there is no id for {' '.join(row.texts).strip()}.")
        if re.fullmatch(r"\d[.,]?\d*E\+\d+", row[id], re.IGNORECASE):
            raise table.error(
                row, f"a spreadsheet has rounded an id to {row[id]}. Save it as text."
            )
        if any(row.texts[len(table.header.fields) :]):
            raise table.error(row, "it has more cells than the header. Put quotes round the name.")
        folder = row[id if key is None else key].rstrip("/")
        folder = re.sub(r".*[/\\]|\.git$", "", unguarded(folder))  # of a path or an address
        as_typed = re.sub(r"^(\d+)[.,]0$", r"\1", unguarded(row[id]))
        roster.append(Enrolled(folder, as_typed, row[name] if name != key else ""))
    return list(dict.fromkeys(roster))


def owners(roster: list[Enrolled], folders: list[str]) -> dict[str, list[Enrolled]]:
    """GitHub Classroom puts the assignment's name, the same for all, before each user name."""
    by_folder: dict[str, list[Enrolled]] = {}
    for one in roster:
        by_folder.setdefault(plain_id(one.folder), []).append(one)
    names = {folder: plain_id(folder) for folder in folders}
    prefixes = Counter(
        name[: dash.end()]
        for name in names.values()
        for dash in re.finditer("-", name)
        if name not in by_folder and name[dash.end() :] in by_folder
    )
    # Unless most folders have it, it may be the first half of someone else's name.
    prefix = next((x for x, n in prefixes.most_common(1) if 2 * n > len(folders)), "")
    return {
        folder: by_folder.get(name) or by_folder.get(name.removeprefix(prefix), [])
        for folder, name in names.items()
    }
