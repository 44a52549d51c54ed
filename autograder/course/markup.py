"""Markdown with mathematics, as HTML that runs nothing and fetches nothing."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import nh3
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from .attachments import SCHEME, data_address, picture_kind

_MATHML = """math menclose mfrac mi mn mo mover mpadded mphantom mroot mrow mspace msqrt mstyle msub
    msubsup msup mtable mtd mtext mtr munder munderover"""
_ATTRIBUTES = """accent columnalign display displaystyle fence form linethickness lspace mathvariant
    maxsize minsize movablelimits rspace stretchy width"""
_clean = nh3.Cleaner(tags=set(_MATHML.split()), attributes={"*": set(_ATTRIBUTES.split())}).clean


def to_html(text: str, address: Callable[[str], str] = lambda name: "") -> Markup:
    """HTML in `text` stays text. `address` says where an attachment is, if anywhere."""
    return Markup(_markdown.render(text, {"address": address}))


def inlined(attachments: Mapping[str, bytes]) -> Callable[[str], str]:
    """The addresses for a page that must hold its own pictures."""
    return lambda name: data_address(x) if picture_kind(x := attachments.get(name, b"")) else ""


@lru_cache(maxsize=4096)
def _formula(latex: str, is_block: bool) -> str:
    """Browsers draw MathML themselves. What cannot be converted is shown as it was typed."""
    try:
        if len(latex) > 3000 or re.search(r"\\(def|\w*new(command|environment))", latex):
            raise ValueError  # a macro may expand without end
        return _clean(convert(latex, display="block" if is_block else "inline"))
    except Exception:  # the converter's errors have no common base
        return f"<code>{escape(latex)}</code>"


def _math(self: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    return _formula(tokens[index].content.strip(), tokens[index].type != "math_inline")


def _target(url: str, env: Any) -> str:
    return env["address"](url.removeprefix(SCHEME)) if url.startswith(SCHEME) else ""


def _image(self: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    words, source = escape(tokens[index].content), _target(tokens[index].attrs["src"], env)
    return f'<img src="{escape(source)}" alt="{words}" loading="lazy">' if source else words


def _link(self: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    url = tokens[index].attrs["href"]
    url = url if re.match("https?://", url) else _target(url, env)
    return f'<a href="{escape(url)}" target="_blank" rel="noreferrer">' if url else "<a>"


_markdown = MarkdownIt("js-default").use(dollarmath_plugin, double_inline=True).use(amsmath_plugin)
_markdown.disable("reference")  # one long address, cited many times, would make a huge page
_markdown.add_render_rule("image", _image)
_markdown.add_render_rule("link_open", _link)
for _kind in ("math_inline", "math_inline_double", "math_block", "math_block_label", "amsmath"):
    _markdown.add_render_rule(_kind, _math)
