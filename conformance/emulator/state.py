"""Everything that a launch changes as it runs, laid out for compiled code and for Python alike."""

import numpy as np

from conformance.emulator.native.records import (
    Record,
    array,
    nested,
    number,
    pointer,
    python_object,
    table_pointer,
)
from encoder.arch.limits import PARTITIONS, WARP
from encoder.control import SCOREBOARDS

WIDEST = 4
"""The words of the widest access."""
CONVERGENCE_BARRIERS = 17
"""B0 to B15, and one for WARPSYNC."""
BANKS = 32
KNOWN_BLOCKS = 2**12
KNOWN_TIMES = 2**10
RECENT_GROUPS = 16
LINE_BITS = 7
MULTIPROCESSORS = 84
"""Published for the largest SM86 chip."""
ORDER, MASK, NONCOHERENT_LOAD, BARRIER, DOUBTS, PROXY = 1, 2, 4, 8, 16, 32
"""The checks that a machine may have `warned` for. ORDER is a `__syncwarp` or an update, and DOUBTS
says that enough words are being watched for that."""
PYTHON_WORK = 8000
"""What one event that Python handles costs, in the units of `work`."""


class RegisterRow(Record):
    """One register of a warp. A predicate's lanes are the bits of its first word."""

    bits = array(np.uint32, WARP)
    origins = array(np.uint32, WARP)
    """The upper half of each lane's undefined mask, as `undefined_bits` is the lower."""
    undefined = number()
    """The lanes in which `origins` counts."""
    partly_undefined = number()
    """Those of them in which `undefined_bits` counts. The others have no defined bit."""
    undefined_bits = array(np.uint32, WARP)


class LoadedOperation(Record):
    """An instruction, ready to run."""

    handler = number()
    careful_handler = number()
    """It runs instead if a source is undefined. Either is 0 until it is first needed."""
    guard = number()
    """The offset of its row."""
    guard_flip = number()
    waits = number()
    index = number()
    work = number()
    """The cost of all the instructions before it."""
    run_end = number()
    """The index after the next control-flow instruction."""
    strong_end = number()
    """The index after the next strong access."""
    role = number()
    access_number = number()
    """How many instructions before it touch memory."""
    always_runs = number()
    """Even where its guard holds in no lane."""
    only_computes = number()
    mask = number()
    """The offset of the row that holds the mask of lanes which its source gave it, or 0."""
    call_site = number()
    """For a `__syncthreads()` or a collective, a number that its copies share. It is never 0."""
    heat = number()
    """How often lanes have set out from here, in any launch."""
    fused = number()
    """A handler for this and the instructions after it, up to `fused_end`; or 0."""
    fused_end = number()
    fields = array(np.int64, 10)


class Region(Record):
    """A buffer, a block's shared memory, or the stacks of its threads.

    A byte's position counts from `data`, which is aligned as its device address is.
    """

    index = number()
    """A buffer's, from 1. It is SHARED or LOCAL for the others."""
    first = number()
    size = number()
    data = number()
    lead = number()
    """The position of its first byte."""
    stride = number()
    """From one thread's stack to the next."""
    is_writable = number()
    inside = table_pointer(np.uint8)
    """For a view with gaps, which of its bytes are in an element. Otherwise null."""
    whole = number()
    """For a view that shares memory with others, the address of the region that has all of it."""
    marks = table_pointer(np.uint32)
    """For each word: 0, or an origin as in a register. Null for a buffer that is all defined."""
    marked_bits = table_pointer(np.uint32)
    """The undefined bits of each word that has defined ones too."""

    lowest = number()
    end = number()
    words_written = number()
    stored = table_pointer(np.uint8)
    """Which words of an output have been written, until one is read too early."""
    read_unwritten = number()

    is_tracked = number()
    """Whether plain reads leave stamps."""
    planes = array(np.int64, 4)
    zone_shift = number()
    """It is cut into up to 64 zones, of this many bits of position."""
    zones = array(np.int64, 4)
    """Those that each plane's accesses have touched; in shared memory, since the last barrier."""
    has_narrow = number()
    has_volatile_updates = number()
    watched = table_pointer(np.uint32)
    """For each word: 0, TO_WATCH, or WATCHED plus how often it has been written."""
    mbarriers = table_pointer(np.uint8)
    """Which words hold the phase of an mbarrier, or null if none does."""
    noncoherent = table_pointer(np.uint32)
    """For each word: the last non-coherent load of it, and in four bits the bytes so loaded."""
    backup = number()
    saved_pages = table_pointer(np.uint8)

    owner = number()
    """For shared memory, the address of its block."""
    is_private = number()
    """Whether it is the shared memory of a block that has no others in its cluster."""
    in_flight = array(np.int64, 4)
    """By plane, a table with the address of the last Ticket on each 16 bytes."""
    flight_zones = array(np.int64, 4)
    has_tickets = number()
    stores = table_pointer(np.uint32)
    """For each word that an ordinary store wrote last: its index + 1, above its STRONG flag."""
    store_zones = number()
    last_reads = table_pointer(np.int64)
    """For each line of 2^LINE_BITS bytes and each warp: the time after it last read there."""


SHARED, LOCAL = 0, -1


class MemoryTransfer(Record):
    """The access to memory that is under way. Its words lie one whole warp after another."""

    at = number()
    role = number()
    size = number()
    lanes = number()
    region = pointer(Region)
    is_contiguous = number()
    """Whether all lanes take part, each right after the last."""
    has_origins = number()
    copy_in_flight = number()
    """The stamp of an unfinished copy that it touched, in `early_lane`."""
    early_lane = number()
    cleared = number()
    """A stamp whose whole warp is known to come before this access."""
    unsynced = number()
    """The lanes that met another lane's access with perhaps no `__syncwarp` between."""
    zones = number()
    offset = number()
    """Each lane's address is this plus its `high` and `low` words."""
    low = array(np.uint32, WARP)
    high = array(np.uint32, WARP)
    positions = array(np.int64, WARP)
    """A lane that takes no part has that of one which does."""
    bits = array(np.uint32, WIDEST * WARP)
    origins = array(np.uint64, WIDEST * WARP)
    replacements = array(np.uint32, WIDEST * WARP)
    """What a compare-and-swap stores, if it finds `bits`."""


class TrafficSample(Record):
    """One warp's first run of an instruction, from which the notes on traffic are made."""

    at = number()
    region = number()
    first_thread = number()
    lanes = number()
    size = number()
    positions = array(np.int64, WARP)


class Copy(Record):
    """What one LDGSTS still has in flight. Each lane commits it to a scoreboard and a group."""

    following = number()
    at = number()
    size = number()
    lanes = number()
    committed = number()
    zones = number()
    boards = array(np.int32, WARP)
    groups = array(np.int32, WARP)
    positions = array(np.int64, WARP)


class Ticket(Record):
    """An asynchronous access. It is over for whoever knows a later `time` of its block's `key`."""

    block = number()
    key = number()
    time = number()
    at = number()
    bytes = number()
    """Those of a piece that it touches."""
    earlier = number()
    """Another that may still be in flight in the same piece, or 0."""


class Pieces(Record):
    """One side of an asynchronous access, as runs of 16 aligned bytes in one region."""

    role = number()
    count = number()
    places = table_pointer(np.int64)
    """Addresses, until they are located and become positions."""
    masks = table_pointer(np.uint16)
    """The bytes of each that take part."""
    region = pointer(Region)
    zones = number()


class Box(Record):
    """What a tensor copy needs of its map. The dimensions go innermost first."""

    base = number()
    rank = number()
    element_bytes = number()
    is_tf32 = number()
    swizzle = number()
    fill = number()
    """Eight bytes of what lies out of bounds."""
    row_bytes = number()
    rows = number()
    sizes = array(np.int64, 5)
    strides = array(np.int64, 5)
    counts = array(np.int64, 5)
    steps = array(np.int64, 5)
    corner = array(np.int64, 5)
    """The coordinates that the copy gives."""


class Tiles(Record):
    """The matrices of a tensor-core product: A as (m, k), B as (k, n) and C as (m, n)."""

    a = array(np.uint32, 16 * 64)
    b = array(np.uint32, 64 * 32)
    c = array(np.uint32, 16 * 32)
    positions = array(np.uint32, 16 * 64)
    """For each element of a sparse A, its row of B."""
    a_scales = array(np.uint32, 4 * 16)
    b_scales = array(np.uint32, 4 * 8)
    undefined_rows = array(np.uint64, 16)
    undefined_columns = array(np.uint64, 256)


class AdderState(Record):
    """The figures of an `encoder.arch.tensor_cores.Adder`."""

    block = number()
    fraction_bits = number()
    lowest_exponent = number()
    sum_bits = number()


class WarpProgress(Record):
    """The part of a warp that starts as zeros. Most of it is sets of lanes."""

    alive = number()
    ready = number()
    active = number()
    """Running now, and so neither ready nor waiting."""
    asleep = number()
    """They have yielded or had their turn, and wake when no others can run."""
    yielded = number()
    stalled = number()
    """They have polled and found nothing new, so they give way at their next backward branch."""
    at_barrier = number()
    at_named_barrier = number()
    """At one with a count of threads, which Python keeps."""
    reducing = number()
    """At a barrier that counts votes."""
    unanimous = number()
    """At a barrier whose verdict needs every vote."""
    to_run_alone = number()
    """At a WARPSYNC.EXCLUSIVE. Just past it they are `running_alone`."""
    running_alone = number()
    collecting = number()
    """From a WARPSYNC.COLLECTIVE to its end, where they go on at their `resumptions`."""
    traced = number()

    at = number()
    target = number()
    """Where a handler that returns JUMPS sends the active lanes."""
    steps = number()
    loops = number()
    """Backward branches in this turn."""
    is_split = number()
    """Whether it has several teams. If not, `teams` and the two beside it mean nothing."""
    copies = number()
    copy_boards = number()
    """The scoreboards to which the list of `copies` is committed."""
    has_handed_copies = number()
    """Whether it has left any to an mbarrier."""
    store_groups = number()
    """How many groups of bulk stores it has committed. `stores_read` have been waited for."""
    stores_read = number()
    store_boards = number()
    products = number()
    """How many groups of products it has committed."""
    products_done = number()
    first_product = number()
    """The index after that of the first product in its open group, or 0."""
    cluster_arrivals = number()
    cluster_waits = number()
    registers = number()
    """What each thread has now."""
    sync_stamp = number()
    """A `__syncwarp` of all its lanes follows each of its stamps below this."""
    has_partial_syncs = number()
    """Whether `synced` counts."""
    sets = number()
    barriers_awaited = number()
    """The convergence barriers at which lanes are `waiting`."""
    poll_at = number()
    """These four say where it last polled in vain, and what it found."""
    poll_region = number()
    poll_position = number()
    poll_byte = number()
    last_checked = array(np.int64, 4)
    """What the exact check last saw of a spin loop."""

    heard_of = array(np.uint32, 16)
    """For each block of its cluster, the lanes that know it to have started."""
    places = array(np.int32, WARP)
    """The instruction at which each lane that is not active goes on."""
    lane_steps = array(np.int64, WARP)
    polls = array(np.uint32, WARP)
    signatures = array(np.uint32, WARP)
    set_order = array(np.int64, CONVERGENCE_BARRIERS)
    """For each convergence barrier, what `sets` was when it was last set, or 0."""
    waiting = array(np.uint32, CONVERGENCE_BARRIERS)


class Warp(WarpProgress):
    rows = number()
    first_thread = number()
    resumptions = array(np.int32, WARP)
    commit_times = array(np.int64, RECENT_GROUPS)
    """Of its last groups of products, each at its number modulo RECENT_GROUPS."""
    awaited = array(np.uint32, CONVERGENCE_BARRIERS * WARP)
    groups = array(np.int32, len(SCOREBOARDS) * WARP)
    """How many groups of copies each lane has committed to each scoreboard."""
    team_of = array(np.int32, WARP)
    teams = array(np.uint32, WARP)
    known = array(np.int64, WARP * WARP)
    synced = array(np.int64, WARP * WARP)
    """For each lane, the stamps below which a `__syncwarp` puts each other lane before it."""


class Block(Record):
    """The room for one block, which the next takes over when it ends."""

    ordinal = number()
    """How many blocks started before it."""
    serial = number()
    """Its place in the grid."""
    coordinates = array(np.int64, 3)
    rank = number()
    cluster = table_pointer(np.int64)
    """The address of each block of its cluster, by rank."""
    has_ended = number()
    has_mbarriers = number()
    has_duties = number()
    """Whether Python has anything to check when it ends."""
    spare_registers = array(np.int64, PARTITIONS)
    """What the warps of each scheduler have given up, counted for one thread of each."""
    warps = pointer(Warp)
    runnable = number()
    """A set of warps, as `polling` is."""
    polling = number()
    next_warp = number()
    idle_rounds = number()

    barriers_named = number()
    call_site = number()
    """Of the first `__syncthreads()` at which threads now wait."""
    are_sites_mixed = number()
    ayes = number()
    barriers_passed = number()

    time = number()
    """It ticks at each store, fence, barrier and split of a warp."""
    barrier_time = number()
    first_stamp = number()
    barrier_stamp = number()
    has_observed = number()
    """Whether any of its threads has read a watched flag."""
    warps_with_views = number()
    """Those for which `Ordering` holds more than it does for the whole block."""
    has_fenced = number()
    copies_in_flight = number()
    has_handed_copies = number()

    shared = nested(Region)
    local = nested(Region)


class KnownBlock(Record):
    """All the threads of one block have observed what another did before a time."""

    block = number()
    other = number()
    may_be_stale = number()
    time = number()


class KnownTime(Record):
    """Some lanes of the warp `reader` know, in one of their clocks, a time of a block's key."""

    reader = number()
    lanes = number()
    clock = number()
    block = number()
    key = number()
    time = number()


class MachineState(Record):
    """One attempt at a launch. Its first fields say what is running now."""

    block = pointer(Block)
    warp = pointer(Warp)
    operation = pointer(LoadedOperation)
    rows = number()
    pool = number()
    program = pointer(LoadedOperation)
    length = number()

    work = number()
    """The cost of all that has run. Turns and slices end by it, so every run is repeatable."""
    turn_end = number()
    slice_end = number()
    work_at_exit = number()
    """What `work` was when a thread last exited, less what Python has done since."""
    hot = number()
    """The heat at which instructions are fused."""
    patience = number()
    """How much work may be done with no thread exiting."""
    step_budget = number()
    thread_instructions = number()
    thread_steps = table_pointer(np.int64)
    """For each instruction, how many more threads have reached it than the one before it."""
    guard_held = table_pointer(np.uint32)
    """For each instruction, the lanes in which it has ever run."""
    changes = number()
    """It grows whenever global memory may have changed."""
    wakings = number()
    """It grows whenever a wait within a cluster may have ended."""
    random = number()
    """The state from which a schedule is drawn, or 0 for the plain order."""
    preemption_odds = number()
    """One strong access in so many ends its warp's turn, or none if this is 0."""

    grid = array(np.int64, 3)
    threads = number()
    warps = number()
    resident_warps = number()
    registers = number()
    cluster_size = number()
    thread_ids = table_pointer(np.uint32)
    used_rows = table_pointer(np.int64)
    used_row_count = number()
    upcoming = table_pointer(np.int64)
    """Each block's place in the grid, by its ordinal, from `started` to `upcoming_end`."""
    upcoming_end = number()
    started = number()
    finished = number()
    traced_block = number()
    traced_thread = number()

    buffers = pointer(Region)
    buffer_count = number()
    banks = array(np.int64, BANKS)
    driver_constants = number()
    """How many bytes of bank 0 a driver would have filled in."""
    halves_adder = nested(AdderState)
    fp8_adder = nested(AdderState)

    checks = number()
    checks_lanes = number()
    """Whether lanes need a `__syncwarp` between them, as they do in a compiler's source."""
    survives_undefined = number()
    """Whether the launch goes on when an undefined value is used."""
    warned = table_pointer(np.uint8)
    """For each instruction, the checks that have nothing more to say of it."""
    array_bounds = table_pointer(np.int64)
    """For each instruction, the first byte of its shared array and the end, or zeros; or null."""
    shared_allocation = number()
    """The bytes that a block takes, with those that the driver adds."""
    block_shift = number()
    has_watched_words = number()
    """Without any from earlier attempts, or barriers that pass clocks on, no fence matters."""
    follows_narrow_fences = number()
    """One of a block's scope matters only to watched words, and in a cluster."""
    known_blocks = pointer(KnownBlock)
    """A cache with a place for each `other` block, modulo KNOWN_BLOCKS."""
    known_times = pointer(KnownTime)
    """Another cache, of KNOWN_TIMES."""
    async_sources = number()
    """The memories, as in `ordering.PROXIED`, from which the program reads asynchronously."""
    is_blind = number()
    """Whether this attempt has missed a flag, and so cannot judge what follows."""
    is_curious = number()
    is_contended = number()
    """Whether two strong accesses have met with nothing to order them."""
    free_copies = number()
    tickets = number()
    """How often copies have been handed to an mbarrier."""
    next_ticket = pointer(Ticket)
    tickets_end = number()
    sampled = table_pointer(np.int64)
    """For each access and memory: the block that ran it first, and the warps sampled."""
    next_sample = pointer(TrafficSample)
    samples_end = number()

    faults = python_object()
    flow_faults = python_object()
    access_faults = python_object()
    undefined_values = python_object()
    warnings = python_object()
    barriers = python_object()
    driver = python_object()
    host = python_object()
    allocator = python_object()
    races = python_object()
    ordering = python_object()
    mbarriers = python_object()
    phases = python_object()
    clusters = python_object()
    lifetimes = python_object()
    tensor_maps = python_object()
    async_faults = python_object()

    times_known = array(np.int64, WARP)
    """For the team that `Ordering` has turned to."""
    transfer = nested(MemoryTransfer)
    tiles = nested(Tiles)
    ticket = nested(Ticket)
    """That of the asynchronous access which is under way."""
    source = nested(Pieces)
    target = nested(Pieces)
    box = nested(Box)
    staging = nested(Region)
    """What was last read from `source`, one piece after another."""
    marked_pieces = number()
    """Those from this one on have nothing undefined."""
