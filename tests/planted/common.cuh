// Each kernel is compiled with BUG defined as one of its bugs, or as NONE for the right one.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

__shared__ float partials[32];

// The result over the first `warps` warps, in every thread.
template <typename Combine>
__device__ float block_reduce(float value, int warps, bool synchronized, Combine combine) {
  for (int distance = 16; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
  if (synchronized) __syncthreads();
  if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
  __syncthreads();
  value = partials[0];
  for (int warp = 1; warp < warps; warp++) value = combine(value, partials[warp]);
  return value;
}

__device__ float block_sum(float value, bool synchronized = true) {
  return block_reduce(value, blockDim.x / 32, synchronized, [](float a, float b) { return a + b; });
}

__device__ float as_half(float value) { return __half2float(__float2half(value)); }
__device__ float as_bfloat16(float value) { return __bfloat162float(__float2bfloat16(value)); }
__device__ float as_tf32(float value) { return __uint_as_float(__float_as_uint(value) & ~0x1fff); }

#define EACH_OF_ROW(i, width) for (int i = threadIdx.x; i < (width); i += blockDim.x)
