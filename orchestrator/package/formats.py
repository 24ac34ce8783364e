"""A package in the shape that a model's API takes, with its stable blocks first."""

from orchestrator.package.build import Package


def anthropic_blocks(package: Package) -> list[dict[str, object]]:
    """Content blocks, each ending at a cache breakpoint. The API refuses an empty one."""
    return [
        {"type": "text", "text": block.text, "cache_control": {"type": "ephemeral"}}
        for block in package.blocks
        if block.text
    ]


def openai_messages(package: Package) -> list[dict[str, object]]:
    """Chat messages. The demand block holds a tracker's untrusted text, so it gets the `user` role."""
    return [
        {"role": "user" if block.name == "demand" else "system", "content": block.text}
        for block in package.blocks
        if block.text
    ]
