"""Google's REST APIs, and the MCP servers that stand in front of them."""
