"""What to verify, as users state it: a TOML file, or the name of a Python function."""
