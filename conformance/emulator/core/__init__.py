"""Running a launch: its program, its warps and blocks in turn, and its faults."""
