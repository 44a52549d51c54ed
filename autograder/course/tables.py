"""A CSV table as people and spreadsheets save it. Each field keeps its place in the file."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from trpo_lab.errors import LabError
from trpo_lab.files import decoding

MAX_BYTES = 20_000_000


@dataclass(frozen=True)
class Field:
    start: int
    end: int
    text: str


@dataclass(frozen=True, eq=False)
class Row:
    line: int
    fields: list[Field]

    def __getitem__(self, column: int | None) -> str:
        """Some programs drop empty last cells."""
        return self.fields[column].text if column is not None and column < len(self.fields) else ""

    @property
    def texts(self) -> list[str]:
        return [field.text for field in self.fields]


class NoHeader(LabError):
    """The file is another kind of table, or none."""


class Table:
    def __init__(self, path: Path, is_header: Callable[[Row, Row], bool], lack: str) -> None:
        """`is_header` gets a row and the next one. `lack` ends the error if there is none."""
        if path.stat().st_size > MAX_BYTES:
            raise LabError(f"{path} is larger than {MAX_BYTES // 10**6} MB.")
        self.path, data = path, path.read_bytes()
        if data.startswith((b"PK", b"\xd0\xcf")):
            raise LabError(f"{path} is a spreadsheet or a zip. Save or export it as CSV.")
        self.encoding = decoding(data).original_encoding or "utf-8"
        whole = data.decode(self.encoding, "surrogateescape")  # so that every byte comes back
        self.text = whole.lstrip("\ufeff")
        self.bom = whole[: len(whole) - len(self.text)]
        for delimiter in ",;\t|":
            rows = [row for row in split(self.text, delimiter) if any(row.texts)]
            for index, (row, below) in enumerate(zip(rows[:20], [*rows[1:], row_of([])])):  # noqa: B905
                if is_header(row, below):
                    self.delimiter, self.header, words = delimiter, row, _words(row)
                    self.rows = [r for r in rows[index + 1 :] if _words(r) != words]
                    return
        raise NoHeader(f"{path} {lack}")

    @classmethod
    def with_columns(cls, path: Path, *names: str) -> "Table":
        lack = f"needs a header row with the columns {', '.join(names)}."
        return cls(path, lambda row, _: set(names) <= set(map(folded, row.texts)), lack)

    @property
    def headings(self) -> list[str]:
        return [" ".join(text.split()) for text in self.header.texts]

    def column(self, *names: str) -> int | None:
        """Of the first of these headings that the table has."""
        headings = list(map(folded, self.header.texts))
        for name in names:
            if headings.count(name) > 1:
                raise self.error(self.header, f"two columns are headed {name}.")
            if name in headings:
                return headings.index(name)
        return None

    def number(self, text: str) -> float | None:
        return number(text, "," if self.delimiter == ";" else ".")

    def error(self, row: Row, message: str) -> LabError:
        return LabError(f"{self.path}, line {row.line}: {message}")

    def edited(self, changes: Mapping[Row, Mapping[int, str]]) -> bytes:
        """The file with new text in these cells, and every other byte as it was."""
        pieces, done = [], 0
        for row in sorted(changes, key=lambda row: row.line):
            last = len(row.fields) - 1
            for column, text in sorted(changes[row].items()):
                end = row.fields[-1].end
                cell = row.fields[column] if column < len(row.fields) else Field(end, end, "")
                was_quoted = self.text[cell.start : cell.end].startswith('"')
                if was_quoted or set(text) & {self.delimiter, '"', "\n", "\r"}:
                    text = '"' + text.replace('"', '""') + '"'
                pieces += [self.text[done : cell.start], self.delimiter * (column - last), text]
                done, last = cell.end, max(last, column)
        text = self.bom + "".join(pieces) + self.text[done:]
        return text.encode(self.encoding, "surrogateescape")


def _words(row: Row) -> list[str]:
    """By which a header is known again, where another file was pasted in with its own."""
    return [folded(text.lstrip("\ufeff")) for text in row.texts if text]


def split(text: str, delimiter: str) -> list[Row]:
    """Like csv.reader, but with each field's place."""
    d = re.escape(delimiter)
    pattern = re.compile(rf'( *"((?:[^"]|"")*)" *|[^{d}\r\n]*)({d}|\r*\n|\r|\Z)')
    rows, line = [Row(1, [])], 1
    for match in pattern.finditer(text):
        value = match[1] if match[2] is None else match[2].replace('""', '"')
        rows[-1].fields.append(Field(*match.span(1), re.sub(r"\r+\n?", "\n", value).strip()))
        line += value.count("\n")
        if match[3] != delimiter:
            rows.append(Row(line := line + 1, []))
    return rows


def row_of(texts: Iterable[str], line: int = 0) -> Row:
    return Row(line, [Field(0, 0, text) for text in texts])


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("_", " ").casefold().split())


def unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking text for a formula."""
    return re.sub(r"^'(?=[-=+@\d])", "", text)


def plain_id(text: str) -> str:
    """A spreadsheet may have made 00123 into 123, 123.0, '00123 or ="00123"."""
    text = " ".join(unicodedata.normalize("NFKC", unguarded(text)).casefold().split())
    digits = re.fullmatch(r'(?:=")?(\d{1,40})([.,]0{1,2})?"?', text)
    return str(int(digits[1])) if digits else text


def number(text: str, decimal: str = "") -> float | None:
    """In any locale. 1,250 could be either, and is read only if the comma is the `decimal` mark."""
    text = unicodedata.normalize("NFKC", unguarded(text)).replace("\u2212", "-").strip()
    if doubtful := re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,])\d{3}", text):
        return float(text.replace(",", ".")) if doubtful[1] == decimal else None
    if grouped := re.fullmatch(r"[-+]?[1-9]\d{0,2}([ .,'’])\d{3}(?!\1)([.,]\d+)?", text):
        text = text.replace(grouped[1], "")
    is_number = re.fullmatch(r"[-+]?(\d{1,12}[.,]?|\d{0,12}[.,]\d+)(E[-+]0\d)?", text)
    return float(text.replace(",", ".")) if is_number else None


def nearest(text: str, known: Iterable[str]) -> str:
    """A sentence for the end of an error."""
    by_fold = {folded(name): name for name in known if name}
    found = difflib.get_close_matches(folded(text), by_fold, n=1, cutoff=0)
    return f" The nearest is {by_fold[found[0]]}." if found else ""
