"""The gates that only the update has."""
