"""The slow work, off the path of any reply: extracting facts, and purging threads."""
