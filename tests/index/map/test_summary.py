import pytest

from orchestrator.index.map.summary import parse_summary
from tests.index.map.trees import row


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("app/forward.rb", "class Balance::Forward\n  class Step; end\nend\n", ["Forward"]),
        ("db/a.sql", "CREATE TABLE shop.bins (id int);", ["bins"]),
        ("bin/setup", "#!/usr/bin/env ruby\ndef prepare; end\n", []),
        ("ui/Card.svelte", "<script>export function flip() {}</script>", ["Card"]),
        ("api/login.ts", "export default () => {}", []),
        ("ui/card.css", ".card {}", []),
    ],
)
def test_key_names(path, text, names):
    assert [name for name, _ in parse_summary(row(path, text.encode()).summary).names] == names
