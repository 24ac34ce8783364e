"""A demand's spec: its title, and the acceptance criteria that its task lists state."""

import hashlib
import re
from dataclasses import dataclass

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.patterns import regex
from orchestrator.text import decoding, display, frontmatter, markdown
from orchestrator.text.redaction import redact

BOX = r"\[[ \xa0xX]\]"
_TASK = regex(rf"{BOX}\s+(\S.*)", re.DOTALL)
_TITLE_WIDTH = 200
# Long patterns are compiled at their first use, which most commands never reach.
#: An issue form's checkbox says what its reporter did about reporting: "I have searched for duplicates".
#: A user's step, such as "I search for a product", is a criterion.
_DECLARATION = (
    r"(?i)(?:yes,? )?i(?:['’]ve| have|['’]m| am|['’]d| would| do)? (?:already |also |carefully |hereby )?(?:"
    r"(?:searched|read|reviewed|agreed?|confirm(?:ed)?|checked|verified|acknowledge|understand|looked|tried"
    r"|made sure|using|running|on)\b.*\b(?:issues?|duplicates?|discussions|bug|docs|documentation|faq|readme"
    r"|guide(?:line)?s?|contributing|code of conduct|changelog|pull requests?|prs?|feature request|reported"
    r"|(?:latest|newest|most recent|current) (?:\S+ )?(?:version|release|build|commit))\b"
    r"|(?:using|running|on) the latest(?: \S+)?$|searched(?: first)?\.?$"
    r"|(?:willing|like) to (?:work|submit|contribute|help|open|send|implement|fix))"
)
#: Under a heading for criteria, only these make such a sentence a declaration.
_ONLY_IN_FORMS = r"(?i)searched.*\b(?:issues|duplicates)\b|code of conduct|contributing|willing to"
_CRITERIA_SECTION = regex(r"criteria|acceptance|definition of done|done when|scenario", re.IGNORECASE)
_FORM_SECTION = (
    r"(?i)code of conduct|pre-?flight|before (?:you )?(?:submit|fil|open|report)\w*(?: (?:an?|the|this|your) "
    r"(?:new )?(?:issue|bug|report|request)\b.*)?\W*$|existing issue|^terms$"
)


@dataclass(frozen=True)
class Spec:
    """A ticket as it will be stored: clean and redacted."""

    title: str
    #: The whole of `spec.md`. Empty for a ticket that is only a title.
    text: str
    url: str = ""
    #: Whether its export shows that someone outside the team wrote some of it.
    by_stranger: bool = False


def from_parts(title: str, body: str, url: str = "") -> Spec:
    """From a tracker's separate title and description."""
    title = display.one_line(redact(decoding.clean(title, "The title", limits.SPEC_BYTES)), _TITLE_WIDTH)
    if not title:
        raise BadInput("The title is empty. Say what is wanted.")
    body = redact(decoding.clean(body, "The spec", limits.SPEC_BYTES)).strip("\n")
    url = redact(decoding.clean(url, "The ticket's address", limits.REF_BYTES))
    return Spec(title, f"# {title}\n\n{body}\n" if body.strip() else "", url)


def from_markdown(source: str) -> Spec:
    """From a file whose front matter or first line gives the title."""
    source = redact(decoding.clean(source, "The spec", limits.SPEC_BYTES)).strip("\n").rstrip()
    title = title_of(source + "\n")
    if not title:
        raise BadInput("The spec is empty. Write what is wanted, with a title on its first line.")
    return Spec(title, source + "\n")


def title_of(source: str) -> str:
    header, body = frontmatter.split(source)
    # A spec's front matter belongs to another tool, and need not be valid YAML.
    stated = re.search(r"^title:[ \t]*(?:[>|][+-]?[ \t]*)?(?:\n[ \t]+)?(\S.*)", header, re.MULTILINE)
    titles = (frontmatter.unquoted(stated[1].rstrip()) if stated else "", body, header)
    return next(filter(None, (display.headline(one, _TITLE_WIDTH) for one in titles)), "")


def criteria(spec: str) -> dict[str, str]:
    """The text of each task-list item, by a key that survives reordering, rewrapping and ticking."""
    if not re.search(BOX, spec):
        return {}
    form: set[int] = set()
    stated: set[int] = set()
    for section in markdown.sections(spec):
        if _CRITERIA_SECTION.search(section.title):
            stated.update(range(section.start, section.end + 1))
        # A form gives each of its questions a heading of the third level.
        elif section.level == 3 and re.search(_FORM_SECTION, section.title):
            form.update(range(section.start, section.end + 1))
    wordings = []
    for item in markdown.list_items(spec):
        if item.start not in form and (task := _TASK.fullmatch(item.lead)):
            words = " ".join(task[1].split())
            if not re.match(_DECLARATION, words) or (
                item.start in stated and not re.search(_ONLY_IN_FORMS, words)
            ):
                wordings.append(words)
    return {key_of(words): words for words in wordings}


def key_of(criterion: str) -> str:
    return hashlib.sha256(criterion.casefold().encode()).hexdigest()[:12]
