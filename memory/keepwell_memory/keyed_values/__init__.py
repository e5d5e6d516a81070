"""Values that an app keeps by namespace and key, as in LangGraph's store."""
