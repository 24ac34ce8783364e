"""The program's entry point."""

import gc
import os
import sys

from orchestrator.base import own_process

_PROVISIONED = ("file", "failure", "stop", "permit", "guard")


def main() -> None:
    # Pydantic would read the metadata of every installed package, to look for plug-ins. An agent that
    # `sandbox run` starts must not inherit this.
    if sys.argv[1:3] != ["sandbox", "run"]:
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Hosts run these in every repository, and importing the CLI would take most of their time.
    match sys.argv[1:]:
        case ["sandbox", "hook", event, "--host", host, *rest] if rest == ["--user"] or (
            not rest and event in _PROVISIONED
        ):
            own_process.begin_command()
            from orchestrator import hook_answers

            hook_answers.respond(event, host, for_user=bool(rest))
            own_process.end_command(0)
        case ["serve", "--in", folder] if not _has_knowledge(folder):
            from orchestrator.server import no_tools

            no_tools.serve()
        case ["serve" | "ui", *_]:
            # A server collects sooner than a command, to keep each pause short.
            gc.set_threshold(100_000)
            from orchestrator import cli

            cli.main()
        case arguments:
            own_process.begin_command()
            from orchestrator import cli

            exit_code = cli.run(cli.orchestrator, arguments)
            own_process.end_command(exit_code)
            sys.exit(exit_code)


def _has_knowledge(folder: str) -> bool:
    from orchestrator.sandbox import hook_process

    return hook_process.place_of([folder], for_user=True) is not None


if __name__ == "__main__":
    main()
