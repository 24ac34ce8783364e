"""A model's answer, kept under its question for a while. It is no memory: only `answer find` reads it."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from orchestrator.base import clock, limits
from orchestrator.base.errors import BadInput
from orchestrator.base.models import Moment, StoredModel, Text
from orchestrator.demands.demand_folder import parse_record
from orchestrator.memory.source_code import Code, RepoCode
from orchestrator.store.snapshot import Draft, Snapshot

FOLDER = "kept-answers"
LONGEST = timedelta(days=limits.KEPT_ANSWER_DAYS)
#: How far two machines' clocks may differ.
_SKEW = timedelta(minutes=5)
_WORD = re.compile(r"`[^`\n]+`\S*|\S+")
#: An option, a code span or a name from code, where `-d` is not `-D`, and `getUrl` is not `getURL`.
_CODE = re.compile(r"^[-`$]|^\W*[a-z]+[A-Z]|[_/\\=%]|\w(?:[.:#]+\w|\()")


class AnswerAnchor(StoredModel):
    repo: str
    path: str
    symbol: str = ""
    #: The code's hash as the answer's author had it, and in the index then, if that differed.
    hash: str
    indexed: str | None = None

    @property
    def target(self) -> str:
        return f"{self.repo}:{self.path}" + (f"#{self.symbol}" if self.symbol else "")


class KeptAnswer(StoredModel):
    question: Text
    text: Text
    kept_at: Moment
    expires_at: Moment
    by: str = ""
    #: Whether it was kept with an agent's token, in a sandbox, or by a program in a joined checkout.
    by_agent: bool = False
    anchors: tuple[AnswerAnchor, ...] = ()

    @property
    def is_too_long(self) -> bool:
        """Whether it would outlive the limit, by a wrong clock or an edit. Such an answer is a miss."""
        return self.expires_at - self.kept_at > LONGEST or self.kept_at > clock.now() + _SKEW


def words_of(question: str) -> list[str]:
    """Case, spacing, commas and the final mark do not count. Other signs do, as in `a < b` and `C++`."""
    bare = re.sub(r"(?<=\w)[.。]$", "", question.rstrip()).rstrip("?？")
    words = (re.sub(r"(?<=\w),$", "", word) for word in _WORD.findall(bare))
    return [word if _CODE.search(word) else word.casefold().replace("’", "'") for word in words]


def id_of(question: str) -> str:
    return hashlib.sha256(" ".join(words_of(question)).encode(errors="replace")).hexdigest()[:20]


def path_of(question: str) -> str:
    key = id_of(question)
    return f"{FOLDER}/{key[:2]}/{key}.json"


def is_path(path: str) -> bool:
    return path.startswith(f"{FOLDER}/") and path.endswith(".json")


def parse(path: str, data: bytes) -> KeptAnswer:
    answer = KeptAnswer.checked(parse_record(data, path), path)
    if path != path_of(answer.question):
        raise BadInput(f"{path} is not where its question says. Delete it, and keep the answer again.")
    return answer


def save(draft: Draft, answer: KeptAnswer) -> None:
    fields = answer.as_dict(defaults=False)
    draft.put(path_of(answer.question), json.dumps(fields, ensure_ascii=False, indent=2) + "\n")


def questions(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """Each path with its question, unchecked, since checking thousands is slow. `parse` the one you want."""
    for path, oid in snapshot.walk(FOLDER):
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            if is_path(path) and isinstance(question := json.loads(snapshot.blob(oid))["question"], str):
                yield path, question.encode(errors="replace").decode()


def hash_in(repo: RepoCode, path: str, symbol: str) -> str:
    """Of the code as the caller has it. Empty if they do not."""
    return (repo.checked_out(path) if repo.checkout else repo.indexed(path)).get(symbol, "")


def why_dead(answer: KeptAnswer, code: Code) -> str:
    """Why it is a miss for everyone. Empty if it is not."""
    if answer.expires_at <= clock.now() or answer.is_too_long:
        return "it has expired"
    for one in answer.anchors:
        indexed = code[one.repo].indexed(one.path).get(one.symbol, "") if one.repo in code else None
        if indexed is None or indexed not in (one.hash, one.indexed):
            return f"{one.target} has changed"
    return ""


def why_missed(answer: KeptAnswer, code: Code) -> str:
    """Like `why_dead`, and also if the caller's code is not what the answer's author had."""
    others = (one for one in answer.anchors if hash_in(code[one.repo], one.path, one.symbol) != one.hash)
    return why_dead(answer, code) or next((f"{one.target} differs from its author's" for one in others), "")


def drop_dead(draft: Draft) -> int:
    """Delete the answers that nobody can get again, and count them. A malformed one is left for `verify`."""
    code, dead = Code(draft), []
    for path, oid in draft.walk(FOLDER):
        try:
            answer = parse(path, draft.blob(oid)) if is_path(path) else None
        except BadInput:
            continue
        dead += [path] if answer and why_dead(answer, code) else []
    for path in dead:
        draft.delete(path)
    return len(dead)
