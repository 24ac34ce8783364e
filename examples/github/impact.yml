# For each source repository, as .github/workflows/impact.yml. It keeps one comment on each request.
# Whoever can read the request can read the rules' descriptions and the memories that the comment quotes.
name: Impact

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

jobs:
  impact:
    # A request from a fork has no secret.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
      - uses: YOUR-ORG/orchestrator/examples/github/action@main
        with:
          knowledge: ${{ vars.KNOWLEDGE_URL }}
          # A request can change its own workflow, so this token must only read.
          token: ${{ secrets.KNOWLEDGE_READ_TOKEN }}
          command: impact
          base: ${{ github.event.pull_request.base.sha }}
      - run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/impact.md" --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
