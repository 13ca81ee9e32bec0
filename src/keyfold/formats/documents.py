"""Whole files as documents. A web page gives the text that a browser would show."""

import mimetypes
import re

from keyfold.errors import BadRecord, Place, missing_extra
from keyfold.formats.reader import Reject
from keyfold.formats.whole_files import decoded
from keyfold.storage.files import InputFile
from keyfold.storage.formats import extension

_UNSEEN = (
    "script, style, template, noscript, noframes, noembed, iframe, rt, rp, [hidden], "
    '[style*="display:none"], [style*="display: none"]'
)
_WITHIN_A_LINE = (
    "a abbr b bdi bdo big cite code data del dfn em font i ins kbd mark nobr ruby s samp \
small span strike strong sub time tt u var wbr"
)
_PARTS_WORDS = "*" + "".join(f":not({tag})" for tag in _WITHIN_A_LINE.split())


def is_web_page(file: InputFile) -> bool:
    return bool(re.fullmatch(r"\.[xs]?html?", extension(file.name)))


def is_asset(file: InputFile, beside_pages: bool) -> bool:
    """A folder of web pages usually holds their pictures, styles and scripts too."""
    kind = mimetypes.guess_type(f"file:{file.name}")[0] or ""
    is_code = kind.endswith(("/css", "/javascript"))
    return kind.startswith(("image/", "audio/", "video/", "font/")) or (is_code and beside_pages)


def text_of(file: InputFile, reject: Reject) -> str | None:
    if kind := file.not_text:
        reject(
            BadRecord(f"This document is {kind.what}.", Place(file.name, 1, ""), f"{kind.advice}.")
        )
        return None
    with file.open() as stream:
        data = stream.read()
    try:
        text = decoded(data, file, "document", "If it isn't text, leave it out with a glob.")
    except BadRecord as error:
        reject(error)
        return None
    # An HTML parser would take <script/> to last to the end.
    if extension(file.name) in (".xhtml", ".xhtm"):
        text = re.sub(r"<(script|style|title|textarea|iframe)\b[^<>]*/>", "", text)
    return visible_text(text) if is_web_page(file) else text


def visible_text(html: str) -> str:
    try:
        from selectolax.lexbor import LexborHTMLParser
    except ImportError:
        raise missing_extra("Reading web pages needs selectolax", "html") from None

    page = LexborHTMLParser(html)
    for node in reversed(page.css(_UNSEEN)):
        node.remove()
    if not page.root:
        return ""
    for node in page.css(f":root {_PARTS_WORDS}, a + a"):
        node.insert_before(" ")
        node.insert_after(" ")
    return " ".join(page.root.text().split())
