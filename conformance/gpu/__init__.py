"""Real GPUs, through cuda-python and NVML. Nothing here changes a GPU's settings."""
