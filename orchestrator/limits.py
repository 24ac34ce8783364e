"""The largest inputs that are accepted. Each is far above real use."""

KIB = 1024
MIB = 1024 * KIB

SPEC_BYTES = 1 * MIB
FINDINGS_FILE_BYTES = 1 * MIB
FINDINGS_PER_FILE = 1000
MEMORY_BYTES = 64 * KIB
RULE_BYTES = 256 * KIB
PAGE_BYTES = 2 * MIB
PROGRESS_BYTES = 64 * KIB
CONFIG_BYTES = 256 * KIB
FRONT_MATTER_BYTES = 256 * KIB
EVENT_BYTES = 25 * MIB
IMPORT_BYTES = 512 * MIB
#: Levels of lists and mappings in JSON and front matter.
NESTING = 64
#: Accents and other combining marks on one letter.
MARKS = 100
PINNED_MEMORIES = 20
#: Up to this many, a close also finds the words of a memory in `memory/by-id/` that was edited by hand.
MEMORIES_READ_BY_A_CLOSE = 10_000
ANCHORS_PER_MEMORY = 100
#: Sources, aliases, anchors or relations of a wiki page.
REFS_PER_PAGE = 100
ITEMS_PER_ORDER = 25
#: A curator's result, and each of its lists.
RESULT_BYTES = 1 * MIB
ENTRIES_PER_RESULT = 100
#: Proposed changes to rules, pages and memories.
WAITING_PROPOSALS = 1000
GRAPH_DEPTH, GRAPH_NODES = 3, 200
#: Above this, `verify` wants a file that is not Markdown in the object store.
FILE_IN_GIT_BYTES = 1 * MIB
CLAIM_MINUTES = 7 * 24 * 60
DEFAULT_CLAIM_MINUTES = 120
LINKS_PER_DEMAND = 200
#: A reason for a hand-off or a waiver.
REASON_BYTES = 4 * KIB
#: Memories and rules that a demand records as delivered.
DELIVERED_PER_DEMAND = 1000
#: Changed files that a closed demand records.
FILES_PER_DEMAND = 500
#: `demand.json`, which grows with each verdict, hand-off and merge.
DEMAND_RECORD_BYTES = 16 * MIB
REFS_PER_READ = 25
#: A path or an id that a caller asks for.
REF_BYTES = 4 * KIB
#: A file that `show` opens.
SHOWN_BYTES = 16 * MIB
#: The body of an HTTP request to the server, and the JSON of its answer.
REQUEST_BYTES = 2 * MIB
ANSWER_BYTES = 64 * KIB
#: For one token at one replica, unless `serve --rate` says otherwise.
REQUESTS_PER_MINUTE = 600
#: In one request or commit message.
NAMED_DEMANDS = 1000
FINDINGS_SECTIONS = 20
#: A sandbox's `lock.json`.
LOCK_BYTES = 16 * MIB
#: An address or a branch's name in an event.
EVENT_NAME_CHARACTERS = 2000
#: In one list of a forge's or tracker's API.
API_PAGES = 1000
#: Webhooks of one project that wait for their turn.
WAITING_WEBHOOKS = 200
#: Writes of one process that go to the Git host together.
COMMITS_PER_PUSH = 64
#: What the cache keeps, apart from what was used in the last hour.
CACHE_BYTES = 2048 * MIB
CACHE_DAYS = 30
