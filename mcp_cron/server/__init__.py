"""The MCP server: tools, resources and notifications over the service."""
