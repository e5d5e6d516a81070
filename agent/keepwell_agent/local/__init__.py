"""The model that needs no key. It imports nothing of the agent, and can be deleted whole."""
