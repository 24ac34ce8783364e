"""The server as an OAuth protected resource (RFC 9728): what it is called, and where a host signs in.

The resources are the whole server, `/mcp`, and each `/projects/NAME/mcp`.
"""

from typing import Any

from orchestrator.server.auth.access_file import PROJECT_NAME, Access

WELL_KNOWN = "/.well-known/oauth-protected-resource"
#: A path prefix for `/mcp` or `/v1` that selects a project.
PROJECT_PREFIX = "/projects/{project}"


def token_audiences(access: Access, project: str) -> list[str]:
    """The accepted `aud` values.

    A token issued for one project's endpoint is not valid for another project.
    """
    if access.token_audience:
        return [access.token_audience]
    return [access.url, f"{access.url}/", access.url + _mcp_path(project)]


def metadata(access: Access, path: str) -> dict[str, Any]:
    return {
        "resource": access.url + path,
        "resource_name": "orchestrator",
        "authorization_servers": [access.issuer],
        "bearer_methods_supported": ["header"],
    } | ({"scopes_supported": list(access.scopes)} if access.scopes else {})


def challenge(access: Access, path: str, project: str, *, had_token: bool) -> str:
    """The `WWW-Authenticate` header for a request to `path`."""
    is_mcp = path == _mcp_path(project) and (not project or PROJECT_NAME.fullmatch(project))
    values = {
        "resource_metadata": access.url + WELL_KNOWN + (path if is_mcp else ""),
        "scope": " ".join(access.scopes),
        "error": "invalid_token" if had_token else "",
    }
    return "Bearer " + ", ".join(f'{key}="{value}"' for key, value in values.items() if value)


def _mcp_path(project: str) -> str:
    return f"{PROJECT_PREFIX.format(project=project)}/mcp" if project else "/mcp"
