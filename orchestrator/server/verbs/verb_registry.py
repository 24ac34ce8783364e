"""A verb has the same name, arguments and JSON as an MCP tool and at `POST /v1/VERB`.

Its JSON is what its command prints with `--json`: `recall` is `memory search`, `read` is `show`, `status` is
`demand show` and `remember` is `memory add`. Arguments in brackets are optional, and `demand` defaults to the
caller's own. No argument names a file of the server or an address to fetch.

A role's tool list holds only what it may call, and leaves out a few rare arguments, which still work.
`edit_rule` replaces a rule only when `based_on` is the `hash` that `rule` gave.
"""

from orchestrator.server.verbs import context_verbs, curation_verbs, demand_verbs, memory_verbs, rule_verbs
from orchestrator.server.verbs.verb import Verb

_SUBJECTS = (context_verbs, memory_verbs, demand_verbs, rule_verbs, curation_verbs)

VERBS = {one.name: one for subject in _SUBJECTS for one in vars(subject).values() if isinstance(one, Verb)}
#: Those that MCP offers.
TOOLS = {name: verb for name, verb in VERBS.items() if not verb.rest_only}
