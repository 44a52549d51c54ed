"""The templates of the pages that grading writes."""

import base64
from hashlib import sha256
from typing import Any

import jinja2
from markupsafe import Markup

from .folder import TEMPLATES
from .markup import to_html

_pages = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True
)
_pages.filters["g"] = lambda number: "" if number is None else f"{round(number, 2):g}"
_pages.filters["markdown"] = to_html


def render(page: str, **values: Any) -> str:
    """A page may run its own script, which its policy names by its hash, and no other."""
    file = TEMPLATES / f"{page}.js"
    script = file.read_text(encoding="utf-8") if file.exists() else ""
    digest = base64.b64encode(sha256(script.encode()).digest()).decode()
    return _pages.get_template(f"{page}.html").render(script=Markup(script), hash=digest, **values)
