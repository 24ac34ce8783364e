# For a child's knowledge repository, as .github/workflows/inherit.yml. Each hour it takes its parent's changes.
# Replace YOUR-ORG/orchestrator with your copy of this project. Set the variable and the secret below.
name: Inherit

on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:

permissions:
  contents: write

jobs:
  inherit:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    env:
      ORCHESTRATOR_KB: ${{ github.server_url }}/${{ github.repository }}.git
      ORCHESTRATOR_ACTOR: ci
      ORCHESTRATOR_PACKAGE: git+https://github.com/YOUR-ORG/orchestrator
    steps:
      - name: Install
        run: |
          python3 -m venv tools
          tools/bin/pip install --quiet -- "$ORCHESTRATOR_PACKAGE"
          echo "$PWD/tools/bin" >> "$GITHUB_PATH"

      - name: Update
        env:
          # The URL that `inherit add` was given. It is kept where a push cannot change it.
          PARENT: ${{ vars.KNOWLEDGE_PARENT }}
          # Let it read the parent and nothing else.
          PARENT_TOKEN: ${{ secrets.KNOWLEDGE_PARENT_TOKEN }}
          KNOWLEDGE_TOKEN: ${{ github.token }}
        run: |
          # Git offers each token to its one address.
          export GIT_CONFIG_COUNT=2
          export GIT_CONFIG_KEY_0="credential.$ORCHESTRATOR_KB.helper" GIT_CONFIG_KEY_1="credential.$PARENT.helper"
          export GIT_CONFIG_VALUE_0="!f() { echo username=x-access-token; echo \"password=\$KNOWLEDGE_TOKEN\"; }; f"
          export GIT_CONFIG_VALUE_1="!f() { echo username=x-access-token; echo \"password=\$PARENT_TOKEN\"; }; f"
          orchestrator inherit update --allow "$PARENT"
