#!/bin/sh
# Mistakes that are made once, and prevented the second time. `make demo` runs it, and it writes only to .demo/.
# This script plays the agent, so it needs no model. It calls the hooks as Claude Code does, and shows their answers.
set -eu
work=${1:-$(dirname "$0")/../.demo}
rm -rf "$work"
mkdir -p "$work/shop/src/shop" "$work/shop/tests"
cd "$work"
work=$(pwd -P)
unset ORCHESTRATOR_URL PYTHONPATH
export ORCHESTRATOR_KB="$work/shop-knowledge" ORCHESTRATOR_CACHE="$work/cache" XDG_STATE_HOME="$work/state"
export GIT_CONFIG_GLOBAL="$work/gitconfig" PYTHONDONTWRITEBYTECODE=1
printf '[user]\nname = demo\nemail = demo@example.com\n' > "$GIT_CONFIG_GLOBAL"

step() { printf '\n--- %s\n\n' "$1"; }

# hook EVENT TOOL KEY VALUE [OUTPUT]: tell the hook of a tool's call, and print what the agent is told.
hook() {
    python3 - "$session" "$@" <<'PYTHON'
import json, os, subprocess, sys

session, event, tool, key, value, *output = sys.argv[1:]
call = {"session_id": session, "cwd": os.getcwd(), "tool_name": tool, "tool_input": {key: value}}
call |= {"error": "".join(output)} if event == "failure" else {"tool_response": {"stdout": "".join(output)}}
command = ["orchestrator", "sandbox", "hook", event, "--host", "claude"]
answer = json.loads(subprocess.check_output(command, input=json.dumps(call), text=True) or "{}")
for line in answer.get("hookSpecificOutput", {}).get("additionalContext", "").splitlines():
    print(f"  orchestrator: {line}")
PYTHON
}

run() {
    echo "agent runs: $1"
    if output=$(sh -c "${1:?}" 2>&1); then event="file"; else event="failure" output="Exit code $?
$output"; fi
    echo "$output" | grep -E '^(ModuleNotFoundError|OK|FAILED)' | sed 's/^/  /'
    hook "$event" Bash command "$1" "$output"
}

write_total() {
    echo "agent writes: $1"
    printf 'def total(prices, coupon=0):\n    %s\n' "$1" > src/shop/cart.py
    hook file Edit file_path "$PWD/src/shop/cart.py"
}

cd shop
touch src/shop/__init__.py tests/__init__.py
printf 'def total(prices, coupon=0):\n    return sum(prices)\n' > src/shop/cart.py
cat > tests/test_cart.py <<'PYTHON'
import unittest

from shop.cart import total


class CartTest(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([250, 100]), 350)
PYTHON
git init --quiet --initial-branch main
git add --all
git commit --quiet --message "Start the shop"

step "1. On the first ticket, an agent makes two mistakes. It runs the tests wrongly, and uses a float for money."
session=first
orchestrator start . --id SHOP-1 --title "The cart total ignores coupons" --host claude > /dev/null
run "python3 -m unittest tests.test_cart"
run "PYTHONPATH=src python3 -m unittest tests.test_cart"
write_total "return float(sum(prices) - coupon)"
git commit --quiet --all --message "Take the coupon off the total"
orchestrator demand close --merged "shop=$(git rev-parse HEAD)"

step "2. A person spots the float, mends it, and writes a rule with a check. The check is tried on the history."
printf 'def total(prices, coupon=0):\n    return sum(prices) - coupon\n' > src/shop/cart.py
git commit --quiet --all --message "Keep the total in cents"
(cd .. && orchestrator rule add money --file -) <<'RULE'
---
checks:
  - forbid_code: float($X)
    paths: ["src/**/*.py"]
---
Prices are integers, in cents.
RULE

step "3. The next ticket's package has the rule, and the test command that worked. Nobody wrote that command down."
session=second
orchestrator start . --id SHOP-2 --title "A large coupon makes the cart total negative" --host claude > /dev/null
cat .knowledge/CONTEXT.md

step "4. This agent reaches for a float too, and is told at once. Its tests run at the first try."
write_total "return max(0, float(sum(prices) - coupon))"
write_total "return max(0, sum(prices) - coupon)"
run "$(sed -n 's/^ *test: .*, run by //p' .knowledge/CONTEXT.md | head -n 1)"
orchestrator check
