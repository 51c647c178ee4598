// Atomics, fences and locks. No answer depends on the order in which threads arrive.
#include "common.cuh"

INLINE void update_ints(int* cells, int x) {
    u32* bits = (u32*)cells;
    atomicAdd(cells, x), atomicSub(cells + 1, x), atomicMin(cells + 2, x), atomicMax(cells + 3, x);
    atomicMin(bits + 4, x), atomicMax(bits + 5, x), atomicAnd(bits + 6, x | 0x0ff00ff0);
    atomicOr(bits + 7, x & 0x0ff00ff0), atomicXor(bits + 8, x);
    atomicInc(bits + 9, 10), atomicDec(bits + 10, 10);
}

INLINE void update_longs(u64* cells, u64 x) {
    atomicAdd(cells, x), atomicMin(cells + 1, x), atomicMax((i64*)cells + 2, (i64)x);
    atomicAnd(cells + 3, x | 0xffff0000ffff), atomicOr(cells + 4, x & 0xffff0000ffff);
    atomicXor(cells + 5, x);
}

// Runs `work` on a copy of the cells in shared memory.
template <int N, class T, class Work> INLINE void in_shared(T* cells, Work work) {
    __shared__ T copy[N];
    if (threadIdx.x < N) copy[threadIdx.x] = cells[threadIdx.x];
    __syncthreads();
    work(copy);
    __syncthreads();
    if (threadIdx.x < N) cells[threadIdx.x] = copy[threadIdx.x];
}

KERNEL global_atomics(int* ints, u64* longs, const u64* xs) {
    update_ints(ints, xs[thread_id()]);
    update_longs(longs, xs[thread_id()]);
}

KERNEL shared_atomics(int* ints, u64* longs, const u64* xs) {
    in_shared<11>(ints, [&](int* cells) { update_ints(cells, xs[thread_id()]); });
    in_shared<6>(longs, [&](u64* cells) { update_longs(cells, xs[thread_id()]); });
}

// Each thread has a cell to itself, so every returned value is determined.
template <class T> INLINE void fetch_each(T* out, T* cell, T x) {
    T a = atomicAdd(cell, x), b = atomicMax(cell, x), c = atomicXor(cell, x);
    T d = atomicExch(cell, x), missed = atomicCAS(cell, x + 1, 5), hit = atomicCAS(cell, x, a);
    store(out, a, b, c, d, missed, hit);
}

KERNEL fetch_global(u32* out, u32* cells, const u32* xs) {
    fetch_each(out, cells + thread_id(), xs[thread_id()]);
}

KERNEL fetch_global_long(u64* out, u64* cells, const u64* xs) {
    fetch_each(out, cells + thread_id(), xs[thread_id()]);
}

KERNEL fetch_shared(u32* out, u32* cells, const u32* xs) {
    in_shared<64>(cells, [&](u32* copy) { fetch_each(out, copy + thread_id(), xs[thread_id()]); });
}

KERNEL float_atomics(float* floats, double* doubles, u32* half_pairs, const int* xs) {
    int i = thread_id(), x = xs[i];
    atomicAdd(floats + i % 4, x * 0.25f);
    atomicAdd(doubles + i % 4, x * 0.125);
    asm volatile("{.reg .b32 pair; cvt.rn.f16x2.f32 pair, %2, %1;"
                 " red.global.add.noftz.f16x2 [%0], pair;}"
                 :: "l"(__cvta_generic_to_global(half_pairs + i % 4)), "f"((float)x), "f"(1.0f)
                 : "memory");
}

KERNEL shared_float_atomics(float* floats, double* doubles, const int* xs) {
    int i = thread_id(), x = xs[i];
    in_shared<8>(floats, [&](float* cells) { atomicAdd(cells + i % 8, x * 0.25f); });
    in_shared<8>(doubles, [&](double* cells) { atomicAdd(cells + i % 8, x * 0.125); });
}

KERNEL atomic_product(u32* products, const u32* xs) {
    u32* cell = products + thread_id() % 8;
    u32 seen = 1, expected;
    do {
        expected = seen;
        seen = atomicCAS(cell, expected, expected * xs[thread_id()]);
    } while (seen != expected);
}

KERNEL tickets(int* out, int* counter, int* last) {
    int ticket = atomicAdd(counter, 1);
    store(out, ticket, atomicExch(last, thread_id()));
}

KERNEL histogram(u32* bins, const u8* data, int n) {
    __shared__ u32 counts[64];
    for (int i = threadIdx.x; i < 64; i += blockDim.x) counts[i] = 0;
    __syncthreads();
    for (int i = thread_id(); i < n; i += thread_count()) atomicAdd(counts + data[i] / 4, 1);
    __syncthreads();
    for (int i = threadIdx.x; i < 64; i += blockDim.x)
        if (counts[i]) atomicAdd(bins + i, counts[i]);
}

KERNEL hash_set(u64* slots, const u64* keys, u32 mask) {
    u64 key = keys[thread_id()];
    for (u32 at = key * 0x9e3779b97f4a7c15 >> 40;; at++) {
        u64 found = atomicCAS(slots + (at & mask), 0, key);
        if (found == 0 || found == key) return;
    }
}

// Blocks of one warp. The last to finish adds up what the others left.
KERNEL last_block_sum(int* total, volatile int* partials, u32* finished, const int* xs, int n) {
    __shared__ bool is_last;
    int sum = 0;
    for (int i = thread_id(); i < n; i += thread_count()) sum += xs[i];
    sum = warp_sum(sum);
    if (threadIdx.x == 0) {
        partials[blockIdx.x] = sum;
        __threadfence();
        is_last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (!is_last) return;
    sum = warp_sum(threadIdx.x < gridDim.x ? partials[threadIdx.x] : 0);
    if (threadIdx.x == 0) *total = sum;
}

// Two lanes of each warp contend, which needs independent thread scheduling to make progress.
KERNEL spin_lock(volatile int* total, int* lock, const int* xs) {
    if (threadIdx.x % 16) return;
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    *total = *total + xs[thread_id()];
    __threadfence();
    atomicExch(lock, 0);
}

// Through a generic pointer, an addition flushes subnormals in global memory and not in shared.
KERNEL generic_float_atomics(float* totals, const float* terms, const int* to_shared) {
    __shared__ float kept;
    if (threadIdx.x == 0) kept = 0;
    __syncthreads();
    atomicAdd(to_shared[threadIdx.x] ? &kept : totals, terms[threadIdx.x]);
    __syncthreads();
    if (threadIdx.x == 0) totals[1] = kept;
}
