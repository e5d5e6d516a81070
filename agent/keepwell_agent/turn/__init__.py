"""What the nodes and tools call: one turn's view of its thread, and the jobs that it has."""
