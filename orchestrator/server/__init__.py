"""MCP and REST front ends. The verbs and their OpenAPI description do not need the `server` extra."""
