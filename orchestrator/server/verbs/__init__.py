"""The verbs, by subject. MCP tools, REST routes and the OpenAPI description are made from them."""
