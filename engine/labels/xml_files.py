"""XML from anywhere: its entities are never expanded, and each element knows its line."""

from codecs import BOM_UTF8
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ..errors import PixmillError

_DEEPEST = 64


def parse_xml(file: str, data: bytes) -> tuple[Element, dict[Element, int]]:
    """The root, and the line that each element starts on."""
    parser, builder, lines, depth = expat.ParserCreate(), TreeBuilder(), {}, 0
    data = data.removeprefix(BOM_UTF8)
    body = data.lstrip()  # nothing may come before a declaration, but people leave blank lines there
    skipped = data.count(b"\n", 0, len(data) - len(body))

    def refuse(cause: str) -> NoReturn:
        raise PixmillError(f"{file}, line {parser.CurrentLineNumber + skipped}: {cause}") from None

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > _DEEPEST:
            refuse(f"elements are nested more than {_DEEPEST} deep")
        lines[builder.start(tag, attributes)] = parser.CurrentLineNumber + skipped

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def entity(name: str, *_: object) -> None:
        refuse(f"has the entity {name[:40]}, and entities are not expanded; write out its text")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        refuse(f"is not XML in UTF-8: {expat.ErrorString(error.code)}")
    except (ValueError, LookupError):  # an encoding that expat lacks
        refuse("is not UTF-8 text; save it as UTF-8")
    return builder.close(), lines
