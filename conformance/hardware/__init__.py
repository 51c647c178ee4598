"""`sassgate hardware`: all the evidence that one GPU can give, in one record."""
