"""A wiki page's file. Nothing here looks at another file, so the catalogue can keep the result."""

import posixpath
import re
import unicodedata
from typing import Annotated, Any

from msgspec import Meta

from orchestrator.base import limits
from orchestrator.base.code_refs import Anchor, parse_anchor
from orchestrator.base.models import After, Before, Model
from orchestrator.base.patterns import regex
from orchestrator.documents import links
from orchestrator.documents.links import citation
from orchestrator.text import decoding, frontmatter
from orchestrator.text.display import one_line
from orchestrator.text.fences import without_fences
from orchestrator.text.redaction import redact

#: Code is matched only so that it is passed over.
LINK = regex(r"``[^`\n]{1,500}``|`[^`\n]{1,500}`|\[\[(?P<inside>[^\[\]\n]{1,300})\]\]")
_ATTACHMENT = regex(r"\.(?:png|jpe?g|gif|svg|webp|pdf)(?:\||$)", re.IGNORECASE)
_TITLE = regex(r"^#[ \xa0]+(\S.*)", re.MULTILINE)
_LEAD = regex(r"(?:\A|\n\n|^#.*\n)(?![#|<\s])(.+(?:\n(?!#).+)*)", re.MULTILINE)
_LEAD_CHARACTERS = 500
#: How people write each kind of source when they leave its prefix out. Any other word is a demand.
_SPELLINGS = {
    "link": r"https?://.*",
    "commit": r"[\w.-]+@[0-9a-f]{7,64}",
    "file": r"[\w.-]+:.+",
    "record": r".*/.*",
    "memory": r"[0-9a-f]{12}",
}


def _unbracketed(value: Any) -> Any:
    """YAML parses an unquoted `[[Name]]` as a nested list."""
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value.strip().removeprefix("[[").removesuffix("]]") if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return (value.split(",") if value.strip() else []) if isinstance(value, str) else value


def spelled_out(source: str) -> str:
    """A source with the prefix of its kind, as `evidence.citation` reads it."""
    if citation(source).stored() == source:
        return source
    name = source.partition(" @ ")[0]
    kind = next((kind for kind, shape in _SPELLINGS.items() if re.fullmatch(shape, name)), "demand")
    return f"{kind}:{source}"


def anchor_of(written: str) -> Anchor:
    """Parse an entity's anchor. It may also be a folder, ending in `/`, or `REPO:/` for a repository."""
    if not written.endswith("/"):
        return parse_anchor(written)._replace(hashes=())
    inside = parse_anchor(re.sub(r":/$", ":", written) + "file")
    return inside._replace(path=inside.path.removesuffix("file") or "/")


_Name = Annotated[str, Meta(min_length=1, max_length=2000), Before(_unbracketed)]
_Source = Annotated[_Name, After(spelled_out)]
_Code = Annotated[_Name, After(lambda written: anchor_of(written).target)]
_Several = (Meta(max_length=limits.REFS_PER_PAGE), Before(_listed))


def _relation_type(written: str) -> str:
    # `\w` leaves out the vowel signs, accents and joiners that many scripts need in a word.
    letters = (
        "_" if unicodedata.category(one).startswith(("M", "Pc")) or one in "\u200c\u200d" else one
        for one in written
    )
    if not re.fullmatch(r"\w[\w -]{0,39}", "".join(letters)):
        raise ValueError("a relation's type is a few words of up to 40 characters, such as `depends on`")
    return written


class Relation(Model):
    type: Annotated[str, After(_relation_type)]
    #: Another entity, named as in a link.
    to: _Name
    #: `verify` reports one that has none.
    source: _Source | None = None


class PageKeys(Model):
    title: str = ""
    sources: Annotated[tuple[_Source, ...], *_Several] = ()
    #: What kind of thing the page is about, such as `service`. Empty if it is no entity.
    entity: str = ""
    aliases: Annotated[tuple[_Name, ...], *_Several] = ()
    anchors: Annotated[tuple[_Code, ...], *_Several] = ()
    relations: Annotated[tuple[Relation, ...], *_Several] = ()


class WikiPage(PageKeys):
    path: str
    #: Its first paragraph.
    lead: str = ""
    #: What stands in each pair of double brackets.
    links: tuple[str, ...] = ()
    #: The files that its Markdown links lead to.
    linked: tuple[str, ...] = ()

    @property
    def evidence(self) -> tuple[str, ...]:
        """Its sources, and those of its relations."""
        return tuple(dict.fromkeys((*self.sources, *(one.source for one in self.relations if one.source))))

    @property
    def names(self) -> tuple[str, ...]:
        return (self.title, *self.aliases)

    @property
    def code(self) -> tuple[Anchor, ...]:
        return tuple(map(anchor_of, self.anchors))


def text_of(path: str, data: bytes) -> str:
    return redact(decoding.decode(data, path, limits.PAGE_BYTES))


def parse(path: str, text: str) -> WikiPage:
    written, body = frontmatter.parse(text, path)
    keys = PageKeys.checked(written, path)
    prose = without_fences(body)
    heading, lead = _TITLE.search(prose), _LEAD.search(prose[:20_000])
    title = keys.title or (heading[1] if heading else re.sub("[-_]", " ", stem_of(path)))
    inside = (found["inside"] for found in LINK.finditer(prose))
    return WikiPage(
        **keys.changed(title=one_line(title, 200), entity=one_line(keys.entity, 40)).fields,
        path=path,
        lead=one_line(lead[1], _LEAD_CHARACTERS) if lead else "",
        links=tuple(dict.fromkeys(one for one in inside if one and not _ATTACHMENT.search(one))),
        linked=tuple(links.targets(path, body)),
    )


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
