"""What a host process needs of a library: safe forks, and timings in its log."""
