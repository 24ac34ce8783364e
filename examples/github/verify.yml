# For the knowledge repository, as .github/workflows/verify.yml.
# Replace YOUR-ORG/orchestrator with your copy of this project.
name: Verify

on:
  pull_request:
  # For what was pushed without a request. A run for each push would mean one for each merge of any code.
  schedule:
    - cron: "17 5 * * *"

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: YOUR-ORG/orchestrator/examples/github/action@main
        with:
          knowledge: ${{ github.workspace }}
          command: verify
