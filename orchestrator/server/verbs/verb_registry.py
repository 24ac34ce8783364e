"""Every verb, by its name."""

from orchestrator.server.verbs import context_verbs, curation_verbs, demand_verbs, memory_verbs, rule_verbs
from orchestrator.server.verbs.verb import Verb

_SUBJECTS = (context_verbs, memory_verbs, demand_verbs, rule_verbs, curation_verbs)

VERBS = {one.name: one for subject in _SUBJECTS for one in vars(subject).values() if isinstance(one, Verb)}
#: Those that MCP offers.
TOOLS = {name: verb for name, verb in VERBS.items() if not verb.rest_only}
