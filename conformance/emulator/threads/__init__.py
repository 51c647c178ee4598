"""Where each thread is, and whether it can run."""
