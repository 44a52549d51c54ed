"""The pictures and documents of written answers. Each is named by its content, not its author."""

import base64
import re
from contextlib import suppress
from hashlib import sha256
from typing import Any
from urllib.parse import unquote

from trpo_lab.homework.answers.folders import Files

MAX_CHARACTERS = 20_000  # of an answer that is shown on a page; the whole is then attached
SCHEME = "attachment:"
_KINDS = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}
_PICTURE = re.compile(
    r"!\[[^\[\]\n]*\]\(([^()\n]*)\)"
    r"""|<img\b[^<>]{0,200}?src=["']([^"'<>]*)["'][^<>]{0,200}>"""
)


def picture_kind(data: bytes) -> str:
    return next((kind for start, kind in _KINDS.items() if data.startswith(start)), "")


def data_address(data: bytes) -> str:
    return f"data:image/{picture_kind(data)};base64,{base64.b64encode(data).decode()}"


class Attachments(dict[str, bytes]):
    def __init__(self, files: Files) -> None:
        """`files` are the submission's, which a picture may name."""
        self.beside = {name.rpartition("/")[2].lower(): data for name, data in files.items()}

    def links(self, data: bytes, suffix: str) -> list[str]:
        """Markdown for a document, or none if it is shown already."""
        is_shown = _name(data, suffix) in self
        return [] if is_shown else [f"[A {suffix[1:]} file]({self._add(data, suffix)})"]

    def taken_from(self, text: str, cell: dict[str, Any]) -> str:
        """`text` with its pictures as attachments, and with those that its code has drawn."""

        def attached(match: re.Match[str]) -> str:
            source = (match[1] or match[2] or "").partition(' "')[0].strip("<> ")
            if re.match(r"https?://", source):  # opening a page must fetch nothing
                return f"[A picture on the web]({source})"
            return self._shown(self._picture(source, cell))

        drawn = []
        with suppress(AttributeError, TypeError):
            outputs = [out.get("data", {}).get("image/png") for out in cell.get("outputs", [])]
            drawn = [self._shown(_decoded(png)) for png in outputs if png and text]
        return "\n\n".join([_PICTURE.sub(attached, text), *drawn])

    def shortened(self, text: str) -> str:
        if len(text) <= MAX_CHARACTERS:
            return text
        whole = self._add(text.encode("utf-8", "replace"), ".txt")
        return f"[This is cut short. Read all of it.]({whole})\n\n{text[:MAX_CHARACTERS]}"

    def _picture(self, source: str, cell: dict[str, Any]) -> bytes:
        if source.startswith("data:"):  # as Colab pastes it
            return _decoded(source.partition(",")[2])
        name = source.removeprefix(SCHEME)
        with suppress(AttributeError, KeyError, TypeError, StopIteration):
            pasted = cell["attachments"].get(name) or cell["attachments"][unquote(name)]
            return _decoded(next(iter(pasted.values())))
        return self.beside.get(re.split(r"[/\\]", unquote(name))[-1].lower(), b"")

    def _shown(self, data: bytes) -> str:
        if not picture_kind(data):
            return "*(A picture that was not handed in, or is not a PNG, JPEG, GIF or WebP.)*"
        return f"![A picture]({self._add(data, '')})"

    def _add(self, data: bytes, suffix: str) -> str:
        self[name := _name(data, suffix)] = data
        return SCHEME + name


def _name(data: bytes, suffix: str) -> str:
    kind = picture_kind(data)
    return sha256(data).hexdigest()[:16] + (f".{kind}" if kind else suffix)


def _decoded(text: Any) -> bytes:
    try:
        return base64.b64decode("".join(text))
    except (ValueError, TypeError):
        return b""
