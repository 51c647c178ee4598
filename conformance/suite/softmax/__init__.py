"""The gates that only softmax has."""
