// What a warp does as one, and what SM90 and later tell a thread of its launch.
#include "common.cuh"

// The two shuffles are one exchange, though they stand in different branches.
KERNEL shuffles_in_each_arm(int* out, const int* xs, const int* rounds) {
    int x = xs[threadIdx.x], y = 1;
    for (int round = 0; round < rounds[threadIdx.x]; round++) {
        if (lane_id() % 2) {
            out[threadIdx.x] = round;
            x = __shfl_xor_sync(ALL_LANES, 3 * x, 1);
        } else {
            y = __shfl_xor_sync(ALL_LANES, x + y, 1);
            out[32 + threadIdx.x] = y;
        }
    }
    out[64 + threadIdx.x] = x + y;
}

KERNEL uniform_switch(int* out, const int* xs, int which, i64 far) {
    int x = xs[thread_id()];
    switch (which + blockIdx.x) {
        case 0: x = x * x; break;
        case 1: x = __brev(x); break;
        case 2: x = xs[x & 7]; break;
        case 3: x = min(far, -7ll) + x; break;
        case 4: x = max((u64)far, 9ull << 60) >> 33; break;
        case 5: x = xs[0] / 3; break;
        case 6: x = __popc(x) + which; break;
        case 7: x = xs[9] ^ x; break;
    }
    out[thread_id()] = x;
}

struct Weights { int of[64]; };

// More values are alike in all lanes than there are uniform registers before Blackwell.
KERNEL many_uniform_values(int* out, const int* xs, Weights weights, int rounds) {
    int scaled[64], x = xs[thread_id()];
#pragma unroll
    for (int at = 0; at < 64; at++) scaled[at] = weights.of[at] * (blockIdx.x + 3);
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int at = 0; at < 64; at++) x = (x ^ scaled[at]) * 5 + round;
    }
    out[thread_id()] = x;
}

#if __CUDA_ARCH__ >= 900

// In each half of the warp: whether this lane is chosen, and which is.
KERNEL election(int* table) {
    int is_chosen, chosen;
    asm volatile("{.reg .pred p; elect.sync %1|p, %2; selp.u32 %0, 1, 0, p;}" : "=r"(is_chosen), "=r"(chosen) : "r"(0xffffu << (lane_id() & 16)));
    store(table, is_chosen, chosen);
}

#define SPECIAL(name) ({ u32 value; asm("mov.u32 %0, %%" name ";" : "=r"(value)); value; })

KERNEL launch_without_clusters(int* table, const __grid_constant__ Weights weights) {
    asm volatile("griddepcontrol.wait; fence.proxy.async; griddepcontrol.launch_dependents;" ::: "memory");
    const int* volatile generic = weights.of;
    store(table, SPECIAL("clusterid.x"), SPECIAL("nclusterid.x"), SPECIAL("cluster_ctaid.x"), SPECIAL("cluster_nctaid.y"),
          SPECIAL("cluster_ctarank"), SPECIAL("cluster_nctarank"), SPECIAL("dynamic_smem_size"), generic[threadIdx.x]);
}

KERNEL packed_extrema(u32* table, const u32* as, const u32* bs, const u32* cs) {
    u32 a = as[thread_id()], b = bs[thread_id()], c = cs[thread_id()];
    bool high, low;
    u32 least = __vibmin_s16x2(a, b, &high, &low);
    store(table, least, high, low, __vsub2(a, b), __vsub4(a, b), __vmins4(a, b), __vimax3_s32_relu(a, b, c), __viaddmin_u32(a, b, c),
          __viaddmax_s16x2_relu(a, b, c));
}

#endif
