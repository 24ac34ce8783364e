"""The program's entry point."""

import sys


def main() -> None:
    match sys.argv[1:]:
        # This hook runs after most of an agent's tool calls, and importing the CLI would double its time.
        case ["sandbox", "hook", "file", "--host", host] if not host.startswith("-"):
            from orchestrator.sandbox import file_hook, hook_process

            hook_process.respond(host, file_hook.answer)
        case _:
            from orchestrator import cli

            cli.main()


if __name__ == "__main__":
    main()
