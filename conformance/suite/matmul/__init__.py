"""The gates that only the matrix product has."""
