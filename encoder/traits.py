"""What a form does, apart from computing. Passes ask this, and never look at a mnemonic."""

from dataclasses import dataclass
from enum import Enum


class Transfer(Enum):
    """How an instruction sends a thread somewhere other than to the next instruction."""

    BRANCH = "to its target"
    INDIRECT_BRANCH = "to an address in registers"
    CALL = "to a function at its target"
    INDIRECT_CALL = "to a function at an address in registers"
    RETURN = "back to a caller"
    RESUME = "to the target of the collective instruction that began this stretch"
    EXIT = "nowhere: the thread ends"
    TRAP = "nowhere: the launch fails"


class Space(Enum):
    """The memory that a form's `address` operand points into."""

    GLOBAL = "global"
    SHARED = "shared"
    LOCAL = "local"
    GENERIC = "global, shared or local, as the address decides"
    CONSTANT = "constant"


class Bulk(Enum):
    """Which way a bulk copy goes."""

    LOAD = "from global to shared memory, counting its bytes on an mbarrier"
    STORE = "from shared to global memory, as part of a group"
    ACROSS = "to the shared memory of a block of the cluster, counting its bytes on an mbarrier"
    PREFETCH = "from global memory to L2, which changes no result"


@dataclass(frozen=True, kw_only=True, slots=True)
class Traits:
    """The default is a form that only computes, in each thread by itself."""

    transfer: Transfer | None = None

    # An access to memory is exactly one of these four, and has a space.
    loads: bool = False
    stores: bool = False
    atomic: bool = False
    copies_async: bool = False
    """From global memory, which is its space, to the shared memory at its `target` operand."""
    space: Space | None = None
    loads_matrices: bool = False
    """A load in which each lane's address is that of one 16-byte row."""
    stores_matrices: bool = False

    counts_bytes: bool = False
    """A store or an atomic that lands later, in any block of the cluster, and tells an mbarrier."""

    bulk: Bulk | None = None
    """It starts one copy for the whole warp."""
    uses_tensor_map: bool = False
    """Its `map` operand is the generic address of a tensor map."""
    reduces: bool = False
    """A bulk copy that combines what it brings with what is there, by its `operation`."""
    clears_shared: bool = False
    """It fills a range of shared memory with zeros."""

    unpacks_predicates: bool = False
    """It sets predicates from the bits of A."""
    combines_predicates: bool = False
    """It sets U to the entry of `u_table` that the predicates P, Q and R pick."""
    answers_early: bool = False
    """Its predicate, which depends on the address alone, is ready once its sources are read."""

    fences: bool = False
    """Orders the thread's earlier accesses before its later ones."""
    barrier: bool = False
    """Waits for other threads of its block, or tells those that wait of its arrival."""
    mbarrier: bool = False
    """Arrives at the mbarrier that its address points to, or changes what that waits for."""
    tests_phase: bool = False
    """Says in U whether a phase of the mbarrier that its address points to has ended."""
    commits_copies: bool = False
    """Closes a group of asynchronous copies, and counts it on its write scoreboard."""
    commits_bulk_stores: bool = False
    """Closes a group of bulk stores, and counts it on its read scoreboard."""
    drains_scoreboards: bool = False
    """Waits until a scoreboard has fallen to a count."""

    arrives_in_cluster: bool = False
    """At the barrier of all the cluster's threads."""
    waits_for_cluster: bool = False

    multiplies_async: bool = False
    """Starts a warpgroup's product. Its registers are in use until a wait covers its group."""
    commits_products: bool = False
    """A product that closes a group."""
    fences_products: bool = False
    """Lets later products see what other instructions have written to their registers."""
    waits_for_products: bool = False
    """Waits until no more than `count` groups of products are in flight."""
    takes_registers: bool = False
    """Tries to raise each thread's registers to `count`. Its predicate says whether it could."""
    frees_registers: bool = False
    """Lowers each thread's registers to `count`."""
    frees_shared: bool = False
    """Assumed: hands back some of the block's shared memory."""

    needs_whole_warp: bool = False
    """Is undefined unless all 32 lanes run it."""
    collective: bool = False
    """Its lanes run what follows, up to its target, with lanes that wait at a copy of that."""
    shuffles: bool = False
    """Reads a register of another lane, which must run it too."""
    tensor: bool = False
    """Multiplies matrices on the tensor core."""

    reads_own_address: bool = False
    sleeps: bool = False

    float_result: int | None = None
    """The width in bits of the one float that it computes, which a trace prints as a number."""
    moves: bool = False
    """Copies its one source unchanged."""
    loads_immediates: bool = False
    """Can put a constant in a register. The hazard check looks for return addresses in these."""

    @property
    def sets_register_count(self) -> bool:
        return self.takes_registers or self.frees_registers


ONLY_COMPUTES = Traits()
GIVES_FP32, GIVES_FP64 = Traits(float_result=32), Traits(float_result=64)
