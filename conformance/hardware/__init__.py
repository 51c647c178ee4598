"""The machine itself: what is installed on it, and all the evidence that its GPU can give."""
