// Each operation on an mbarrier. From SM90 on, these have a unit of their own.
#include "common.cuh"

INLINE void set_up(u32 barrier, int count) {
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(count) : "memory");
    __syncthreads();
}

INLINE u64 arrive(u32 barrier) {
    u64 state;
    asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(state) : "r"(barrier) : "memory");
    return state;
}

#define HOLDS(test, ...) ({ u32 is; asm volatile("{.reg .pred p; " test "; selp.u32 %0, 1, 0, p;}" : "=r"(is) : __VA_ARGS__ : "memory"); is; })

INLINE u32 has_ended(u32 barrier, int parity) {
    return HOLDS("mbarrier.test_wait.parity.shared.b64 p, [%1], %2", "r"(barrier), "r"(parity));
}

INLINE void wait(u32 barrier, u64 state) {
    while (!HOLDS("mbarrier.test_wait.shared.b64 p, [%1], %2", "r"(barrier), "l"(state)));
}

// The second warp leaves after the first round.
KERNEL dropping_out(int* out, const int* xs) {
    __shared__ u64 word;
    __shared__ int rows[2][64];
    u32 barrier = shared_address(&word), t = threadIdx.x;
    set_up(barrier, 64);
    rows[0][t] = xs[t];
    if (t >= 32) {
        asm volatile("mbarrier.arrive_drop.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
        return;
    }
    wait(barrier, arrive(barrier));
    rows[1][t] = rows[0][63 - t];
    wait(barrier, arrive(barrier));
    out[t] = rows[1][t ^ 5];
}

// Each lane learns how many arrivals were pending before its own three.
KERNEL pending_counts(int* out) {
    __shared__ u64 word;
    u32 barrier = shared_address(&word);
    set_up(barrier, 1000);
    u64 state;
    asm volatile("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 3;" : "=l"(state) : "r"(barrier) : "memory");
    asm volatile("mbarrier.pending_count.b64 %0, %1;" : "=r"(out[threadIdx.x]) : "l"(state));
}

KERNEL copies_that_arrive(int* out, const int* xs) {
    __shared__ u64 word;
    __shared__ int row[64];
    u32 barrier = shared_address(&word), t = threadIdx.x;
    set_up(barrier, 64);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_address(row + t)), "l"(xs + t) : "memory");
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier) : "memory");
    while (!has_ended(barrier, 0));
    out[t] = row[63 - t];
}

#if __CUDA_ARCH__ >= 900

// After each step, whether the phase has ended.
KERNEL arrivals_and_bytes(int* out) {
    __shared__ u64 word;
    u32 barrier = shared_address(&word);
    set_up(barrier, 5);
#define STEP(text, number, parity) \
    asm volatile(text ", %1;" ::"r"(barrier), "r"(number) : "memory"); \
    *out++ = has_ended(barrier, parity)
    STEP("mbarrier.expect_tx.shared.b64 [%0]", 100, 0);
    STEP("mbarrier.arrive.shared.b64 _, [%0]", 3, 0);
    STEP("mbarrier.arrive.expect_tx.shared.b64 _, [%0]", 28, 0);
    STEP("mbarrier.arrive_drop.shared.b64 _, [%0]", 1, 0);
    STEP("mbarrier.complete_tx.shared.b64 [%0]", 127, 0);
    STEP("mbarrier.complete_tx.shared.b64 [%0]", 1, 0);
    STEP("mbarrier.arrive.shared.b64 _, [%0]", 3, 1);
    STEP("mbarrier.arrive.shared.b64 _, [%0]", 1, 1);
    asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(barrier) : "memory");
}

// Lane 0 of each warp arrives for all of it, and each warp has a barrier of its own to wait at.
KERNEL waits_with_a_limit(int* out, const int* xs) {
    __shared__ u64 words[2];
    __shared__ int row[64];
    u32 t = threadIdx.x, own = shared_address(words + t / 32), other = shared_address(words + 1 - t / 32);
    if (t < 2) asm volatile("mbarrier.init.shared.b64 [%0], 32;" ::"r"(shared_address(words + t)) : "memory");
    __syncthreads();
    row[t] = xs[t];
    __syncwarp();
    if (lane_id() == 0) asm volatile("mbarrier.arrive.shared.b64 _, [%0], 32;" ::"r"(other) : "memory");
    while (!HOLDS("mbarrier.try_wait.parity.shared.b64 p, [%1], 0, 1000", "r"(own)));
    out[t] = row[t ^ 32];
}

// A bulk copy takes uniform registers, so ptxas loops over the lanes, electing one at a time.
KERNEL bulk_copy_by_each_lane(int* out, const int* xs) {
    __shared__ u64 word;
    __shared__ alignas(16) int row[64];
    u32 barrier = shared_address(&word), t = threadIdx.x;
    set_up(barrier, 16);
    if (t % 4 == 1) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 16;" ::"r"(barrier) : "memory");
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 16, [%2];"
                     ::"r"(shared_address(row + t - 1)), "l"(xs + 61 - t), "r"(barrier) : "memory");
    }
    while (!has_ended(barrier, 0));
    out[t] = row[t];
}

#endif
