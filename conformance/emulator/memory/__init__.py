"""Global, shared, local and constant memory: where an address lies, and what is stored there."""
