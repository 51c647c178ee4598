"""The gates that only the scatter has."""
