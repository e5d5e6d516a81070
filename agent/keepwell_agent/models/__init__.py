"""All that differs between chat models and their providers. The rest of the agent sees one kind."""
