"""What kind of access an instruction makes to memory. A role is a sum of these."""

WRITES = 1
STRONG = 2
"""Atomic or volatile. Two strong accesses do not race if each is within the other's scope."""
NARROW = 4
"""Its scope is its own block."""
OBSERVES = 8
"""It is strong and returns what it finds, so it takes on what the writer released."""
ATOMIC = 16
CACHED = 32
"""It may be served from L1, which keeps old data until an acquire invalidates it."""
SPINS = 64
"""A loop repeats it until the value changes."""
PAYLOAD = 128
"""A strong load of data, as opposed to a flag: no comparison looks at its value."""
LOCKS = 256
"""An exchange, with which a lock is taken."""
LANDS = 512
"""The end of an asynchronous copy."""
NONCOHERENT = 1024
"""It may find what memory held at the launch, whatever has been written since."""
UPDATES = 2048
"""A volatile store of something computed from a volatile load of the same word."""
MBARRIER = 4096
"""An arrival at an mbarrier, or a wait for its phase."""
SWAPS = 8192
"""A compare-and-swap, or a load whose value one checks."""
MATRIX = 16384
"""The lanes make it together, whichever gives the address."""
FORWARDED = 32768
"""A payload of which something is stored in turn, as in a reduction through volatile memory."""
REPLICATED = 65536
"""Triton's own store to shared memory. Each thread that holds an element stores it, perhaps rounded
its own way, so two such stores do not race."""
ASYNC = 131072
"""A bulk copy or a warpgroup's product makes it, at some time before a wait for that ends."""
ACTS_ON_FAILURE = 262144
"""A test of an mbarrier's phase that does something else, if it fails, than to try again."""
ENDS_STORES = 524288
"""An invalidation of L1 that belongs to a wait for bulk stores, and not to an acquire."""

PLANE = WRITES | STRONG
"""The part of a role that says in which plane of shadow memory it is recorded."""
