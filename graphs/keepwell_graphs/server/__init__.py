"""What `langgraph dev` serves, and its authentication."""
