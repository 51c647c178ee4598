// What the kernels of the corpus share. The answers are in the .py file beside each .cu file.
#pragma once

#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using u32 = unsigned int;
using i64 = long long;
using u64 = unsigned long long;

constexpr u32 ALL_LANES = 0xffffffff;

INLINE int thread_id() { return blockIdx.x * blockDim.x + threadIdx.x; }
INLINE int thread_count() { return gridDim.x * blockDim.x; }
INLINE int lane_id() { return threadIdx.x % 32; }
INLINE u32 shared_address(const void* p) { return (u32)__cvta_generic_to_shared(p); }

// Fills this thread's column of a table that has a row for each result.
template <class T, class... Results> INLINE void store(T* table, Results... results) {
    T* cell = table + thread_id();
    ((*cell = (T)results, cell += thread_count()), ...);
}

template <class T> INLINE T warp_sum(T x) {
    for (int step = 16; step; step /= 2) x += __shfl_xor_sync(ALL_LANES, x, step);
    return x;
}
