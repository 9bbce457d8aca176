"""One file a process. Each lists its parameters and states its law."""
