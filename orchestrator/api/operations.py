"""A verb has the same name, arguments and JSON as an MCP tool and at `POST /v1/VERB`.

Its JSON is what its command prints with `--json`: `recall` is `memory search`, `read` is `show`, `status` is
`demand show` and `remember` is `memory add`. Arguments in brackets are optional, and `demand` defaults to the
caller's own. No argument names a file of the server or an address to fetch.

A role's tool list holds only what it may call, and leaves out a few rare arguments, which still work.
Those of releases and kept answers are listed for an admin, or [on request](releases.md#over-rest-and-mcp).
`edit_rule` replaces a rule only when `based_on` is the `hash` that `rule` gave.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, make_dataclass
from typing import Any, Literal, get_origin, get_type_hints

from orchestrator.base.limits import ANSWER_BYTES, KIB, MEMORY_BYTES, MIB, RESULT_BYTES, RULE_BYTES

#: From least to most. Each may do all that the earlier ones may.
Role = Literal["reader", "writer", "admin"]
#: An operation that `publishes` makes knowledge available to all later agents. One that `removes` takes
#: knowledge out of use. Hosts ask a person before either.
Effect = Literal["reads", "records", "publishes", "removes"]

#: What a verb calls a parameter of its method.
_NAMES = {"demand_id": "demand", "order": "demand", "memories": "ids", "memory": "id", "words": "text"}
#: An agent that changes a demand does not need a long spec back each time.
_RECEIPT = 8 * KIB
_WHOLE_RELEASE = 64 * MIB


class ListAnswer:
    """The answer of a verb whose method returns a list. That is its one field."""

    def listed(self) -> object:
        return next(iter(vars(self).values()))


@dataclass(frozen=True)
class Operation:
    name: str
    #: `AREA.METHOD` of `Project`. Its parameters are the verb's arguments, and its result is the answer.
    method: str
    role: Role
    effect: Effect
    #: Without one it is no verb, and a server does not offer it. Each word of a tool's costs every agent.
    description: str = ""
    _: KW_ONLY
    #: A verb that agents have no use for is not an MCP tool.
    rest_only: bool = False
    #: Its tool is listed only for an admin, or for an agent that was set up to have its area.
    optional: bool = False
    #: Parameters that a server's caller cannot give, such as those that name a file.
    withheld: tuple[str, ...] = ()
    #: Arguments that the MCP tool accepts but leaves out of its schema, to save tokens.
    unlisted: tuple[str, ...] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    #: Arguments whose default is stricter than the method's. `...` makes one required.
    defaults: Mapping[str, object] = field(default_factory=dict)
    #: Whether `demand` defaults to the caller's own. Not if it names another than the one that is acted on.
    own_demand: bool = True
    #: An argument that chooses the demand, in the place of the caller's own.
    chooses_demand: str = ""
    #: In a joined checkout the method needs no demand.
    works_on_branch: bool = False
    #: Fields of the answer that are sent empty.
    emptied: tuple[str, ...] = ()
    #: A function of `client_steps.py` that stands in for the method on a server's client.
    on_client: str = ""
    #: One that sends the verb from a server's client, also for an MCP tool.
    sent_by: str = ""
    most_bytes: int = ANSWER_BYTES
    #: For a list that is costly to make whole: its length when the caller gives no `limit`.
    most_items: int = 0
    #: How to get what was cut from a larger answer.
    more: str = "`read` a record by its id or its path."

    @property
    def writes(self) -> bool:
        return self.effect != "reads"

    @property
    def area(self) -> str:
        return self.method.partition(".")[0]

    def means_own_demand(self, given: Mapping[str, object]) -> bool:
        """`given` holds every argument of the verb, with None for those that are left out."""
        return self.own_demand and given.get("demand", "") is None and not given.get(self.chooses_demand)

    def arguments(self, method: Callable[..., Any]) -> dict[str, inspect.Parameter]:
        """The method's parameters, by the names that the verb gives them."""
        _, *parameters = inspect.signature(method).parameters.values()
        names = _NAMES | dict(self.renamed)
        return {names.get(one.name, one.name): one for one in parameters if one.name not in self.withheld}

    def answer_type(self, method: Callable[..., Any]) -> Any:
        """An answer is a JSON object, so a list is put under the name of its area."""
        result = get_type_hints(method)["return"]
        if get_origin(result) is not list:
            return result
        return make_dataclass(f"{self.name.title()}List", [(self.area, result)], bases=(ListAnswer,))


# fmt: off
_TABLE = (
    # The budget already bounds a package. Its limit is for lists that grow with a damaged repository.
    Operation("package", "packages.build", "reader", "reads", "The demand's context.",
              unlisted=("audience",), works_on_branch=True,
              most_bytes=2 * MIB, more="Ask with a smaller `budget`."),
    Operation("locate", "code.locate", "reader", "reads", "Rank files for a task.",
              more="Ask with a smaller `limit`."),
    Operation("outline", "code.outline", "reader", "reads", "Signatures and lines in [REPO:]PATH[#SYMBOL].",
              more="Ask for one PATH#SYMBOL, or `read` the folder's file under index/REPO/outline/."),
    Operation("impact", "code.impact", "reader", "reads", "Importers and tests of changed files.",
              withheld=("diff", "checkout"), unlisted=("repo",), defaults={"paths": ...}, on_client="impact",
              more="Give fewer `paths`."),
    Operation("read", "records.show", "reader", "reads",
              "Open memory ids, REPO:PATH[#SYMBOL] or knowledge paths (#section=SLUG, #lines=A-B).",
              most_bytes=MEMORY_BYTES + ANSWER_BYTES // 2,
              more="Ask for fewer references, or for PATH#lines=A-B. A text begins at the line `start`."),
    Operation("graph", "records.graph", "reader", "reads",
              "The relations, citations, anchors and demands around an entity, a record, a memory, a demand "
              "or code.", rest_only=True, most_bytes=2 * MIB, more="Ask with a smaller `depth`."),
    Operation("repos", "repos.list", "reader", "reads"),
    Operation("log", "records.log", "reader", "reads"),
    # A list that was cut would let violations through.
    Operation("checks", "checks.list", "reader", "reads",
              "The rules' checks, which `check` runs on the caller's machine.",
              rest_only=True, most_bytes=16 * MIB),
    Operation("check", "checks.judge", "reader", "reads", on_client="judge"),
    Operation("restore_version", "records.restore", "admin", "publishes"),
    Operation("undo", "records.undo", "admin", "removes"),

    # Its notices name the server's folders. The call's warnings repeat them without the paths.
    Operation("recall", "memories.search", "reader", "reads", "Search what was learned.",
              withheld=("retrievers",), unlisted=("repos", "audience"), emptied=("notices",)),
    Operation("remember", "memories.add", "writer", "records",
              "Record what the code does not show. kind: finding, howto (how work is done), lesson, "
              "decision, debt or scratch. anchors: REPO:PATH[#SYMBOL].",
              withheld=("proposed", "private"), unlisted=("repos", "audience"), sent_by="remember"),
    Operation("rate", "memories.rate", "writer", "records", "Rate a memory.", unlisted=("demand",)),
    Operation("proposals", "memories.proposals", "admin", "reads", "The newest 50 proposed memories.",
              most_items=50, more="Accept or forget these, then ask again."),
    Operation("accept", "memories.accept", "admin", "publishes", "Make proposals active."),
    Operation("pin", "memories.pin", "admin", "publishes", "Put memories in every package.",
              withheld=("repos",)),
    Operation("unpin", "memories.unpin", "admin", "removes", "Undo `pin`."),
    Operation("promote", "memories.promote", "admin", "publishes",
              "Make a memory a fact, with a topic and evidence."),
    Operation("forget", "memories.forget", "admin", "removes",
              "Take memories out of recall, or turn proposals down."),
    Operation("forget_all", "memories.forget_all", "admin", "removes"),
    Operation("confirm", "memories.confirm", "admin", "publishes"),
    Operation("edit", "memories.edit", "admin", "publishes"),
    Operation("restore", "memories.restore", "admin", "publishes"),

    Operation("status", "demands.show", "reader", "reads", "Holder, criteria, progress, spec."),
    Operation("demands", "demands.list", "reader", "reads", "List demands.",
              unlisted=("ready",), more="Ask for one `status`, or `read` demand/."),
    Operation("progress", "demands.save_progress", "writer", "records", "Save what is done and next.",
              renamed={"progress": "text"}, sent_by="progress", most_bytes=_RECEIPT),
    Operation("claim", "demands.claim", "writer", "records", "Hold the demand.",
              unlisted=("host", "model"), chooses_demand="next", most_bytes=_RECEIPT),
    Operation("release", "demands.release", "writer", "records",
              "End your claim or, as an admin with a reason, anyone's.", rest_only=True, most_bytes=_RECEIPT),
    Operation("reopen", "demands.reopen", "admin", "publishes"),
    Operation("artifact", "artifacts.get", "reader", "reads"),
    Operation("follow_up", "demands.open", "writer", "records", "Open a new ticket.",
              renamed={"demand_id": "id", "follows": "demand"}, unlisted=("title", "id", "repos")),
    Operation("handoff", "demands.handoff", "writer", "records", "Pass your claim on.", most_bytes=_RECEIPT),
    Operation("criterion", "demands.decide", "writer", "records",
              "Meet one with a commit, file, artifact or link, or waive it.", most_bytes=_RECEIPT),
    Operation("collect", "demands.collect", "writer", "records",
              "Keep findings (Markdown or JSON), progress and what was delivered with the demand, without "
              "closing it.", rest_only=True),
    Operation("close", "demands.close", "writer", "publishes", "Close it. findings: a Markdown list.",
              withheld=("merged",), sent_by="close"),

    # A rule must never be cut, or an edit based on it would lose its end.
    Operation("rule", "rules.get", "admin", "reads", "A rule, with the hash that an edit is based on.",
              most_bytes=8 * RULE_BYTES),
    Operation("edit_rule", "rules.add", "admin", "removes",
              "Add a rule, or replace one whose hash is `based_on`.",
              withheld=("branch", "propose", "reason", "checks"), defaults={"based_on": ""}),
    Operation("propose_rule", "rules.propose", "writer", "records", "Propose a rule."),
    Operation("rules", "rules.list", "reader", "reads"),
    Operation("remove_rule", "rules.remove", "admin", "removes"),

    Operation("digest", "curation.digest", "reader", "reads"),
    Operation("review_queue", "curation.review", "admin", "reads"),
    Operation("review", "curation.settle", "admin", "removes"),
    Operation("open_order", "curation.open", "admin", "records"),
    Operation("apply_order", "curation.apply", "writer", "removes",
              "Apply a result (JSON text) to the curation order that the caller was given or has claimed.",
              rest_only=True, on_client="apply",
              most_bytes=RESULT_BYTES, more="`read` demand/ID/receipt.json."),

    # A list that was cut would hide what is unaccounted for.
    Operation("release_open", "releases.open", "writer", "records",
              "Open a release. from: the revision that it starts after, by repository.",
              optional=True, renamed={"start": "from"}, most_bytes=_WHOLE_RELEASE),
    Operation("release_record", "releases.record", "writer", "records",
              "Account for items (REPO=COMMIT, a surface or a checklist number) by a closed demand, or waive "
              "them with a reason.",
              optional=True, renamed={"by_demand": "demand"}, own_demand=False, most_bytes=_WHOLE_RELEASE),
    Operation("release_cut", "releases.cut", "writer", "records",
              "Fix where a release ends. Refused while anything is unaccounted for.",
              optional=True, most_bytes=_WHOLE_RELEASE),
    Operation("release_publish", "releases.publish", "admin", "publishes",
              "Record that a release went out. rollback: the way back.",
              optional=True, most_bytes=_WHOLE_RELEASE),
    Operation("release_show", "releases.show", "reader", "reads",
              "A release's changes, what is unaccounted for, and draft notes.",
              optional=True, most_bytes=_WHOLE_RELEASE),
    Operation("releases", "releases.list", "reader", "reads"),

    # Half an answer is a wrong one.
    Operation("answer_add", "answers.add", "writer", "records",
              "Keep an answer under its question. ttl: such as 7d, 30d at most. anchors: REPO:PATH[#SYMBOL].",
              optional=True, most_bytes=16 * MEMORY_BYTES),
    Operation("answer_find", "answers.find", "reader", "reads",
              "A kept answer, as information. similarity: the least score, 1 for the same words.",
              optional=True, most_bytes=16 * MEMORY_BYTES),
)
# fmt: on

OPERATIONS = {operation.name: operation for operation in _TABLE}
