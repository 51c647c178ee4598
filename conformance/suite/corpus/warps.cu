// What lanes do together, and how they part and meet again.
#include "common.cuh"

KERNEL shuffles(i64* out, const i64* xs, const int* sources) {
    i64 wide = xs[thread_id()];
    int x = wide, source = sources[thread_id()];
    store(out, __shfl_sync(ALL_LANES, x, 5), __shfl_sync(ALL_LANES, x, source),
          __shfl_sync(ALL_LANES, x, source, 8), __shfl_up_sync(ALL_LANES, x, 3),
          __shfl_up_sync(ALL_LANES, x, 1, 16), __shfl_down_sync(ALL_LANES, x, 7),
          __shfl_down_sync(ALL_LANES, x, 2, 4), __shfl_xor_sync(ALL_LANES, wide, 21));
}

KERNEL votes(u32* out, const int* xs) {
    int x = xs[thread_id()], alike;
    u32 all = __match_all_sync(ALL_LANES, x > 0, &alike);
    store(out, __ballot_sync(ALL_LANES, x & 1), __any_sync(ALL_LANES, x < 0),
          __all_sync(ALL_LANES, x > 0), __uni_sync(ALL_LANES, x > 0) != 0,
          __match_any_sync(ALL_LANES, x),
          __match_any_sync(ALL_LANES, (u64)x << 32 | lane_id() / 16), all, alike != 0);
}

KERNEL warp_reductions(u32* out, const u32* xs) {
    u32 x = xs[thread_id()];
    store(out, __reduce_add_sync(ALL_LANES, x), __reduce_min_sync(ALL_LANES, x),
          __reduce_max_sync(ALL_LANES, x), __reduce_min_sync(ALL_LANES, (int)x),
          __reduce_max_sync(ALL_LANES, (int)x), __reduce_and_sync(ALL_LANES, x | 0xff0),
          __reduce_or_sync(ALL_LANES, x & 0xff0), __reduce_xor_sync(ALL_LANES, x));
}

KERNEL block_votes(int* out, const int* xs) {
    int x = xs[thread_id()];
    int odd = __syncthreads_count(x & 1), all = __syncthreads_and(x > 0);
    store(out, odd, all != 0, __syncthreads_or(x == 7) != 0);
}

KERNEL partial_masks(int* out, const int* xs) {
    __shared__ int cells[64];
    int i = threadIdx.x, x = xs[i], result;
    u32 odd = __ballot_sync(ALL_LANES, x & 1);
    if (x & 1) {
        cells[i] = x;
        __syncwarp(odd);
        result = cells[i - lane_id() + __ffs(odd) - 1] + __reduce_add_sync(odd, x);
    } else {
        result = __shfl_sync(~odd, x, 31 - __clz(~odd)) + __popc(__ballot_sync(~odd, x > 0));
    }
    __syncwarp();
    store(out, result, __shfl_xor_sync(ALL_LANES, result, 1));
}

// One warp keeps the positive values, in order.
KERNEL compaction(int* out, int* count, const int* xs, int n) {
    int kept = 0;
    for (int base = 0; base < n; base += 32) {
        int x = base + lane_id() < n ? xs[base + lane_id()] : 0;
        u32 keepers = __ballot_sync(ALL_LANES, x > 0), below;
        asm("mov.u32 %0, %%lanemask_lt;" : "=r"(below));
        if (x > 0) out[kept + __popc(keepers & below)] = x;
        kept += __popc(keepers);
    }
    if (lane_id() == 0) *count = kept;
}

KERNEL nested_branches(int* out, const int* xs, int n) {
    int i = thread_id();
    if (i >= n) return;
    int x = xs[i], total = 0;
    for (int a = 0; a < (x & 7); a++) {
        if (x >> (a + 3) & 1) continue;
        for (int b = a; b < 6; b++) {
            int y = xs[(i + b) % n];
            if (y % 5 == 0) break;
            if (y % 31 == 0) {
                out[i] = -total;
                return;
            }
            total += y & 1 ? y / 3 : a * b;
        }
    }
    out[i] = total;
}

KERNEL collatz(int* steps, const u32* starts) {
    int count = 0;
    for (u64 x = starts[thread_id()]; x != 1; count++) x = x & 1 ? 3 * x + 1 : x / 2;
    store(steps, count, warp_sum(count));
}

// A dense switch, which the compiler may turn into a jump table.
KERNEL interpreter(u32* out, const u8* programs, int length) {
    u32 a = thread_id(), b = 1;
    for (int pc = 0; pc < length; pc++) {
        switch (programs[thread_id() * length + pc]) {
        case 0: a += b; break;
        case 1: a *= 2654435761u; break;
        case 2: b ^= a; break;
        case 3: a = a >> 3 | a << 29; break;
        case 4: b += __popc(a); break;
        case 5: a = max(a, b); break;
        case 6: a /= b | 1; break;
        case 7: b = ~b; [[fallthrough]];
        case 8: a -= 77; break;
        case 9: b = a % 1001; break;
        case 10: a = __brev(a); break;
        case 11: b *= a | 1; break;
        default: a++;
        }
    }
    store(out, a, b);
}

// PTX's own indexed branch, which is a jump table whatever the compiler prefers.
KERNEL jump_table(int* out, const int* xs) {
    int x = xs[thread_id()];
    asm("{ cases: .branchtargets add, scale, flip, halve; brx.idx %1, cases;"
        " add: add.s32 %0, %0, 100; bra done;"
        " scale: mul.lo.s32 %0, %0, 7; bra done;"
        " flip: not.b32 %0, %0; bra done;"
        " halve: shr.s32 %0, %0, 1; done: }"
        : "+r"(x) : "r"(x & 3));
    store(out, x, __shfl_xor_sync(ALL_LANES, x, 1));
}

__device__ __noinline__ int digit_sum(u32 x, u32 base) {
    int sum = 0;
    for (; x; x /= base) sum += x % base;
    return sum;
}

__device__ __noinline__ int2 both_digit_sums(u32 x) { return {digit_sum(x, 10), digit_sum(x, 7)}; }

KERNEL nested_calls(int* out, const u32* xs) {
    u32 x = xs[thread_id()];
    int2 sums = x & 1 ? both_digit_sums(x) : int2{digit_sum(x, 16), -1};
    store(out, sums.x, sums.y, warp_sum(sums.x));
}

// The counters, the row pointer and the hash are the same in every lane: uniform registers' work.
KERNEL uniform_loops(u32* out, const u32* matrix, int rows, int columns, i64 pitch, u32 seed) {
    const u32* row = matrix + blockIdx.x * pitch;
    u32 sum = 0, hash = seed + blockIdx.x;
#pragma unroll 1
    for (int r = blockIdx.x; r < rows; r += gridDim.x, row += gridDim.x * pitch) {
        hash = (hash ^ hash >> 15) * 0x2c1b3c6d + __popc(hash) + (r < 3 ? 11 : __clz(hash));
        for (int c = 0; c < columns; c += 32) sum += row[c + threadIdx.x] * (hash + c);
    }
    store(out, sum, hash);
}
