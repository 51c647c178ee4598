"""The ways in for anyone's code: source files, cubins, text, raw words and plans."""
