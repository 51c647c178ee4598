"""The limits that are the same on every architecture. `Arch.limits` has those that differ."""

# Published.
WARP = 32
MAX_REGISTERS = 255
REGISTER_GRANULE = 8
"""A thread's registers are allocated in multiples of this."""
BLOCK_REGISTERS = 2**16
PARTITIONS = 4
"""A multiprocessor's schedulers. Each has an even share of its registers, for its own warps."""
RESIDENT_REGISTERS = 2**16
DRIVER_SHARED_BYTES = 1024
"""What each resident block takes beyond its own shared memory, on every GPU since SM80."""
MAX_STATIC_SHARED_BYTES = 48 * 1024
"""More must be dynamic. Measured: the bytes that an architecture reserves come on top."""
MAX_LOCAL_BYTES = 512 * 1024
"""For each thread."""
MAX_BANK_BYTES = 64 * 1024
BARRIERS = 16
"""A block's named barriers."""
MAX_MBARRIER_COUNT = 2**20 - 1
PORTABLE_CLUSTER_BLOCKS = 8
"""A kernel must opt in to more."""
WARPGROUP_WARPS = 4

# Measured.
RESERVED_REGISTERS = 2
"""ptxas always declares two registers beyond the highest that a kernel names."""
MAX_PARAMETER_BYTES = 4352
"""Beyond this ptxas uses other attributes and, on SM86, another parameter base."""
