// Named barriers, calls through pointers, and what else a kernel has from its driver or its GPU.
#include <cassert>
#include <cstdio>

#include "common.cuh"

INLINE void sync_at(int barrier, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}
INLINE void arrive_at(int barrier, int threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

// Each pair of warps has barriers of its own, one for a full row and one for an empty one.
KERNEL producer_and_consumer(int* out, const int* xs, int rows) {
    __shared__ int stage[2][32];
    int pair = threadIdx.x / 64, full = 1 + 2 * pair, empty = full + 1, sum = 0;
    bool produces = threadIdx.x % 64 < 32;
    for (int row = 0; row < rows; row++) {
        if (produces) {
            if (row) sync_at(empty, 64);
            stage[pair][lane_id()] = xs[(row * 2 + pair) * 32 + lane_id()];
            arrive_at(full, 64);
        } else {
            sync_at(full, 64);
            sum += stage[pair][31 - lane_id()];
            if (row + 1 < rows) arrive_at(empty, 64);
        }
    }
    if (!produces) out[32 * pair + lane_id()] = sum;
}

// The third warp takes no part.
KERNEL counted_votes(int* out, const int* xs, int threads) {
    int count = -1, all = -1, any = -1, x = xs[thread_id()];
    if (threadIdx.x < 64)
        asm volatile(
            "{ .reg .pred p, q; setp.gt.s32 p, %3, 0; bar.red.popc.u32 %0, 1, 64, p;"
            "  bar.red.and.pred q, 2, %4, p; selp.s32 %1, 1, 0, q;"
            "  barrier.red.or.pred q, 3, 64, p; selp.s32 %2, 1, 0, q; }"
            : "=r"(count), "=r"(all), "=r"(any) : "r"(x), "r"(threads) : "memory");
    store(out, count, all, any);
}

__device__ __noinline__ int doubled(int x) { return 2 * x; }
__device__ __noinline__ int squared(int x) { return x * x; }
__device__ int (*operations[])(int) = {doubled, squared};

struct Shape { __device__ virtual int area(int x) const { return x; } };
struct Cube : Shape { __device__ int area(int x) const override { return 6 * x * x; } };

KERNEL calls_through_pointers(int* out, const int* xs) {
    int x = xs[thread_id()];
    Shape plain;
    Cube cube;
    const Shape* volatile shape = x > 0 ? &cube : &plain;
    store(out, operations[x & 1](x), shape->area(x));
}

// These two need a stack, of which their cubins may say nothing.
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KERNEL recursion(int* out, const int* xs) { store(out, fibonacci(xs[thread_id()] & 7)); }

KERNEL array_on_the_stack(int* out, const int* xs) {
    int length = 1 + (xs[thread_id()] & 7);
    volatile int* squares = (int*)alloca(length * sizeof(int));
    for (int at = 0; at < length; at++) squares[at] = at * at;
    store(out, squares[length / 2]);
}

__device__ int cells[] = {10, 20, 30, 40};
__device__ int* third_cell = &cells[2];
__constant__ int* second_cell = &cells[1];
__constant__ int many[9000] = {1, 2, 3};
__device__ const int* second_of_many = &many[1];

struct Pair { int x[2]; };
__device__ __noinline__ int element(const int* of, int at) { return of[at]; }

KERNEL addresses_as_data(int* out, const __grid_constant__ Pair pair) {
    int odd = threadIdx.x & 1;
    store(out, third_cell[odd], second_cell[odd], second_of_many[odd], many[8999] + many[2],
          element(odd ? pair.x : cells, 1));
}

KERNEL prefetch_hints(int* out, const int* xs) {
    const int* x = xs + thread_id();
    u64 policy;
    int kept;
    asm volatile("prefetch.global.L2::evict_last [%0]; prefetch.global.L1 [%0];" ::"l"(x));
    asm volatile("applypriority.global.L2::evict_normal [%0], 128;" ::"l"(xs));
    asm("createpolicy.fractional.L2::evict_last.b64 %0, 0.5;" : "=l"(policy));
    asm("ld.global.L2::cache_hint.b32 %0, [%1], %2;" : "=r"(kept) : "l"(x), "l"(policy));
    store(out, kept, __ldcs(x), __ldlu(x), __ldcv(x));
}

KERNEL clocks_and_places(int* out) {
    u32 smid, nsmid, warpid, nwarpid;
    u64 before, after;
    asm volatile("mov.u32 %0, %%smid; mov.u32 %1, %%nsmid;" : "=r"(smid), "=r"(nsmid));
    asm volatile("mov.u32 %0, %%warpid; mov.u32 %1, %%nwarpid;" : "=r"(warpid), "=r"(nwarpid));
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(before));
    i64 start = clock64(), next = clock64();
    while (clock64() - start < 20000) {}
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(after));
    store(out, smid < nsmid, warpid < nwarpid, next > start, after > before);
}

KERNEL quiet_diagnostics(int* out, const int* xs) {
    int x = xs[thread_id()];
    assert(x < 1000);
    if (x < -1000) printf("thread %d has %d\n", thread_id(), x);
    store(out, x + 1);
}
