"""What users add to the agent: MCP servers, plugins and skills."""
