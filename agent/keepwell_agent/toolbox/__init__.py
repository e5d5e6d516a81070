"""What the memory tools call: proposing a claim, confirming a forget, and becoming tools."""
