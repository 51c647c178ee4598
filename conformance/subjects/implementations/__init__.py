"""What the suite judges: the reference kernels, or anyone's module or command in their place."""
