"""Running a kernel with every check, holding it to its contract, shrinking and saving a failure."""
