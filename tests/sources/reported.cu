// The kinds of bug that people report. Each kernel has one when BUG is 1, and is right when it is 0.
#include <cassert>
#include <cstdio>
#include <cuda_fp16.h>

#define TWINS(name)                                         \
    template <int BUG> __global__ void name(int*, int*);    \
    template __global__ void name<0>(int*, int*);           \
    template __global__ void name<1>(int*, int*);           \
    template <int BUG> __global__ void name(int* in, int* out)
#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__
#define PTX(text) asm volatile(text ::: "memory")
#define T int(threadIdx.x)
#define LANE (T % 32)
#define VOLATILE(word) (*(volatile int*)&(word))
using u64 = unsigned long long;

INLINE unsigned shared(const void* p) { return __cvta_generic_to_shared(p); }
INLINE void set_up(u64& bar, int count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared(&bar)), "r"(count) : "memory");
}
INLINE void arrive(u64& bar) {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared(&bar)) : "memory");
}
INLINE bool has_ended(u64& bar, int parity) {
    int ended;
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.s32 %0, 1, 0, p; }"
                 : "=r"(ended) : "r"(shared(&bar)), "r"(parity) : "memory");
    return ended;
}
INLINE void wait(u64& bar, int parity) { while (!has_ended(bar, parity)); }
INLINE void copy(int& to, const int& from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared(&to)), "l"(&from) : "memory");
}

// Named barriers

TWINS(counts_differ) {
    if (T < 32) PTX("barrier.sync 1, 64;");
    else if (T < 64) asm volatile("barrier.sync 1, %0;" ::"r"(in[64] + 32 * BUG) : "memory");
    out[T] = in[T];
}
TWINS(count_of_lanes) {
    asm volatile("barrier.sync 1, %0;" ::"r"(in[64] - 16 * BUG) : "memory");
    out[T] = in[T];
}
TWINS(count_too_high) {
    if (T < 64) asm volatile("barrier.sync 1, %0;" ::"n"(BUG ? 96 : 64) : "memory");
    out[T] = in[T];
}
TWINS(pairs_share_a_barrier) {
    asm volatile("barrier.sync %0, 64;" ::"r"(BUG ? 1 : 1 + T / 64) : "memory");
    out[T] = in[T];
}
TWINS(arrives_twice) {
    for (int round = 0; round < in[2]; round++)
        if (T >= 32 || !BUG) PTX("barrier.sync 1, 64;");
        else PTX("barrier.arrive 1, 64;");
    out[T] = in[T];
}
TWINS(arrival_is_no_wait) {
    __shared__ int row[64];
    row[T] = in[63 - T];
    if (T >= 32 && BUG) PTX("barrier.arrive 1, 64;");
    else PTX("barrier.sync 1, 64;");
    out[T] = row[63 - T];
}
TWINS(third_warp_left_out) {
    __shared__ int row[96];
    row[(T + 32) % 96] = in[(T + 32) % 96];
    if (!BUG) PTX("barrier.sync 1, 96;");
    else if (T < 64) PTX("barrier.sync 1, 64;");
    out[T] = row[T];
}
KERNEL counted_meets_whole(int* in, int* out) {
    __shared__ int row[64];
    row[T] = in[63 - T];
    if (T < 32) PTX("barrier.sync 1, 64;");
    else PTX("barrier.sync 1;");
    out[T] = row[63 - T];
}

// mbarriers

#define SWAP_THROUGH(row, between) __shared__ int row[64]; row[T] = in[63 - T]; between; out[T] = row[63 - T]
TWINS(never_set_up) {
    __shared__ u64 bar;
    if (T == 0 && !BUG) set_up(bar, 64);
    __syncthreads();
    SWAP_THROUGH(row, arrive(bar); wait(bar, 0));
}
TWINS(set_up_unseen) {
    __shared__ u64 bar;
    if (T == 0) set_up(bar, 64);
    if (BUG) __syncwarp(); else __syncthreads();
    SWAP_THROUGH(row, arrive(bar); wait(bar, 0));
}
TWINS(expects_none) {
    __shared__ u64 bar;
    if (T == 0) set_up(bar, in[BUG ? 0 : 64]);
    __syncthreads();
    SWAP_THROUGH(row, arrive(bar); wait(bar, 0));
}
TWINS(expects_too_few) {
    __shared__ u64 bar;
    if (T == 0) set_up(bar, BUG ? 2 : 64);
    __syncthreads();
    SWAP_THROUGH(row, arrive(bar); wait(bar, 0));
}
TWINS(expects_too_many) {
    __shared__ u64 bar;
    if (T == 0) set_up(bar, 64 + BUG);
    __syncthreads();
    SWAP_THROUGH(row, arrive(bar); wait(bar, 0));
}
// A new mbarrier lets parity 1 pass. The second warp finds that the first has arrived, to no avail.
TWINS(waits_for_the_wrong_phase) {
    __shared__ u64 bar;
    __shared__ int row[32];
    if (T == 0) set_up(bar, 64);
    __syncthreads();
    if (T < 32) row[T] = in[32 + T];
    if (T < 32 || !BUG) arrive(bar);
    if (T >= 32) wait(bar, BUG);
    out[T] = T < 32 ? in[T] : row[LANE];
}
TWINS(copy_not_awaited) {
    __shared__ u64 bar;
    __shared__ int row[64];
    if (T == 0) set_up(bar, 64);
    __syncthreads();
    copy(row[T], in[63 - T]);
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared(&bar)) : "memory");
    if (BUG) __syncthreads(); else wait(bar, 0);
    out[T] = row[63 - T];
}
KERNEL generic_mbarrier(int* in, int* out) {
    __shared__ u64 bars[2];
    u64* volatile pointer = bars + 1;
    u64 *bar = pointer, state;
    if (T == 0) set_up(bars[1], 64);
    __syncthreads();
    SWAP_THROUGH(row, asm volatile("mbarrier.arrive.b64 %0, [%1];" : "=l"(state) : "l"(bar) : "memory");
        for (int ended = 0; !ended;) asm volatile(
            "{ .reg .pred p; mbarrier.test_wait.b64 p, [%1], %2; selp.s32 %0, 1, 0, p; }"
            : "=r"(ended) : "l"(bar), "l"(state) : "memory"));
}

// Undefined bits

TWINS(half_a_pair) {
    __shared__ half2 pairs[32];
    pairs[T].x = __int2half_rn(in[T]);
    if (!BUG) pairs[T].y = 0;
    __syncthreads();
    half2 doubled = __hadd2(pairs[(T + in[0]) % 32], pairs[(T + in[0]) % 32]);
    out[T] = __half2int_rn(doubled.x + doubled.y) / 2;
}
TWINS(bit_fields) {
    struct Flags { unsigned low : 5, high : 3; };
    __shared__ Flags flags[32];
    flags[T].low = in[T];
    __syncthreads();
    Flags own = flags[(T + in[0]) % 32];
    out[T] = own.low + (BUG ? own.high : 0);
}
TWINS(unwritten_byte) {
    __shared__ unsigned char bytes[128];
    bytes[4 * T] = in[T];
    __syncthreads();
    out[T] = bytes[4 * T + in[BUG]];
}
TWINS(absent_lanes) {
    if (T >= 8) return;
    int sum = in[T];
    for (int step = BUG ? 8 : 4; step; step /= 2) sum += __shfl_down_sync(0xff, sum, step);
    out[T] = in[T] + (T ? 0 : sum - 28);
}
TWINS(padded_struct) {
    struct alignas(8) Item { short key; int value; };
    __shared__ Item items[32];
    if (!BUG) ((int*)items)[2 * T] = 0;
    items[T].key = in[T], items[T].value = 0;
    __syncthreads();
    out[T] = VOLATILE(items[T]);
}
KERNEL accumulates(int* in, int* out) { atomicAdd(out + T, in[T]); }
KERNEL copies_bytes(const char* in, char* out) { out[T] = in[T]; }

// Non-coherent loads and shared arrays

TWINS(reads_own_write) {
    __shared__ int places[64];
    out[T] = in[T];
    places[T] = T;
    __syncthreads();
    int* opposite = out + places[63 - T];  // Or the compiler would load before the barrier.
    int x = BUG ? __ldg(opposite) : *opposite;
    __syncthreads();
    out[T] = 63 - x;
}
TWINS(read_only_then_written) { out[T] = in[T] + (BUG ? __ldg(out + T) : out[T]); }

TWINS(store_into_next_array) {
    __shared__ int counts[32], sums[33];
    counts[T + in[BUG]] = in[T];
    __syncthreads();
    sums[T] = T && in[1] ? counts[T] : 0;
    __syncthreads();
    out[T] = sums[T + in[0]];
}
TWINS(load_from_array_before) {
    __shared__ int first[32], second[32];
    first[T] = 0, second[T] = in[T];
    __syncthreads();
    out[T] = first[31 - T] + (T || BUG ? second[T - 1] + 1 : 0);
}
TWINS(static_into_dynamic) {
    __shared__ int fixed[32];
    extern __shared__ int more[];
    fixed[T] = in[T], more[T] = 0;
    __syncthreads();
    out[T] = fixed[T + in[BUG]] + more[31 - T];
}
KERNEL either_array(int* in, int* out) {
    __shared__ int even[32], odd[32];
    if (T % 2) odd[T] = in[T]; else even[T] = in[T];
    __syncthreads();
    int* buffers[] = {even, odd};
    out[T] = buffers[in[T] % 2][T];
}

// What only the source forbids

TWINS(no_syncwarp) {
    __shared__ int row[64];
    row[T] = in[T ^ 1];
    if (!BUG) __syncwarp();
    out[T] = row[T ^ 1];
}
TWINS(overwrites_what_was_read) {
    __shared__ int row[32];
    row[T] = in[T ^ 1];
    __syncwarp();
    int x = VOLATILE(row[T ^ 1]);
    if (!BUG) __syncwarp();
    VOLATILE(row[T]) = x + in[0];
    __syncwarp();
    out[T] = row[T + in[0]];
}
TWINS(volatile_row) {
    __shared__ volatile int row[32];
    row[T] = in[T ^ 1];
    if (!BUG) __syncwarp();
    out[T] = row[T ^ 1];
}
TWINS(syncwarp_of_the_others) {
    __shared__ int row[32];
    row[T] = in[T ^ 16];
    if (BUG && T < in[16]) __syncwarp(0xffff);
    if (!BUG) __syncwarp();
    out[T] = row[T ^ 16];
}
KERNEL all_store_then_load(int* in, int* out) {
    __shared__ int cell;
    VOLATILE(cell) = in[0];
    out[T] = in[T] + VOLATILE(cell);
}
TWINS(mask_of_another_group) {
    unsigned mask = in[15] << (BUG ? 0 : T / 4 * 4);
    out[T] = __shfl_sync(mask, in[T], T % 4, 4);
}
TWINS(syncthreads_in_each_arm) {
    if (T < 32) {
        for (int i = 0; i < in[1]; i++) atomicAdd(out + T, in[T]);
        if (BUG) __syncthreads(); else PTX("barrier.sync 0;");
        out[T] += in[0];
    } else {
        if (BUG) __syncthreads(); else PTX("barrier.sync 0;");
        out[T] = in[T];
    }
}
TWINS(returns_before_syncthreads) {
    out[T] = in[T];
    if (BUG && T >= in[40]) return;
    __syncthreads();
}
TWINS(volatile_counter) {
    if (LANE == 0 && BUG) VOLATILE(in[100]) += 1;
    if (LANE == 0 && !BUG) atomicAdd(in + 100, 1);
    out[T] = in[T];
}
TWINS(volatile_beside_an_atomic) {
    if (T == 0 && BUG) VOLATILE(in[100]) += 1;
    if (T == 32 || (T == 0 && !BUG)) atomicAdd(in + 100, 1);
    out[T] = in[T];
}
TWINS(volatile_exchange) {
    VOLATILE(in[64 + T]) = in[T ^ 1];
    if (!BUG) __syncwarp();
    out[T] = VOLATILE(in[64 + (T ^ 1)]);
}
KERNEL volatile_neighbours(int* in, int* out) {
    if (LANE == 0) ((volatile char*)(in + 100))[T / 32] += 1;
    out[T] = in[T];
}
KERNEL volatile_turns(int* in, int* out) {
    if (T == 0) VOLATILE(in[100]) += 1;
    if (T == 32) {
        while (VOLATILE(in[100]) != 101);
        atomicAdd(in + 100, 1);
    }
    out[T] = in[T];
}
KERNEL volatile_under_a_lock(int* in, int* out) {
    if (LANE == 0) {
        while (atomicCAS(in + 101, 101, 0) != 101);
        __threadfence();
        VOLATILE(in[100]) += 1;
        __threadfence();
        atomicExch(in + 101, 101);
    }
    out[T] = in[T];
}

// What the driver supplies

KERNEL prints(int* in, int* out) {
    if (T < 2) printf("lane %d: %s %5.2f %lld|\n", T, T ? "odd" : "even", in[T] / 4.0, -1ll << 40);
    assert(in[T] < 30);
    out[T] = in[T];
}
KERNEL prints_garbage(int* in, int* out) {
    __shared__ int cells[2];
    cells[in[0]] = 1;
    printf("%d\n", cells[in[1]]);
}
__device__ __noinline__ int negated(int x) { return -x; }
__device__ int (*functions[2])(int) = {negated};
KERNEL calls_null(int* in, int* out) { out[T] = functions[in[1]](T); }
KERNEL allocates(int* in, int** out) { if (in[T]) out[T] = (int*)malloc(4); }

KERNEL many_faults(int* in, int* out) {
    __shared__ int row[64], unset[64];
    row[T] = in[T];
    out[T] = row[63 - T];  // A race.
    __syncthreads();
    out[64 + T] = in[T + 100];  // Out of bounds.
    out[128 + T] = unset[T + in[0]];  // Undefined.
    __syncthreads();
    unset[T] = in[1];
    assert(T != 5);
}
