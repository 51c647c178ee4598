"""The FP64 scaled gradient update."""
