"""HTML in which text is escaped unless it is marked as markup."""

from collections.abc import Iterable, Sequence
from html import escape

from keyfold.wording import printable


class Markup(str):
    pass


def tag(name: str, /, *content: object, **attributes: object) -> Markup:
    """An attribute's trailing underscore is dropped, and its others become hyphens."""
    spelled = (
        f' {a.rstrip("_").replace("_", "-")}="{escape(str(v))}"' for a, v in attributes.items()
    )
    inner = (part if isinstance(part, Markup) else escape(printable(str(part))) for part in content)
    return Markup(f"<{name}{''.join(spelled)}>{''.join(inner)}</{name}>")


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    head = tag("tr", *(tag("th", cell) for cell in header))
    return tag("table", head, *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
