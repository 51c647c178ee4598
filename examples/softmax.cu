// Softmax with one block for each row.
//
//   sassgate verify softmax.toml
//   sassgate verify softmax.toml --kernel softmax_racy
#include <math.h>

template <typename Combine>
__device__ float block_reduce(float value, float *partials, Combine combine) {
  for (int distance = 16; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
  if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
  __syncthreads();
  value = partials[0];
  for (int warp = 1; warp < blockDim.x / 32; warp++) value = combine(value, partials[warp]);
  return value;
}

template <bool Synchronized>
__device__ void softmax_row(const float *scores, float *output, int width) {
  extern __shared__ float partials[];
  scores += blockIdx.x * width;
  output += blockIdx.x * width;

  float maximum = -INFINITY;
  for (int i = threadIdx.x; i < width; i += blockDim.x) maximum = fmaxf(maximum, scores[i]);
  maximum = block_reduce(maximum, partials, [](float a, float b) { return fmaxf(a, b); });

  // Without this, a fast warp stores its sum while a slow one still reads the maxima.
  if (Synchronized) __syncthreads();

  float sum = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) sum += expf(scores[i] - maximum);
  sum = block_reduce(sum, partials, [](float a, float b) { return a + b; });

  for (int i = threadIdx.x; i < width; i += blockDim.x) output[i] = expf(scores[i] - maximum) / sum;
}

__global__ void softmax(const float *scores, float *output, int width) {
  softmax_row<true>(scores, output, width);
}

__global__ void softmax_racy(const float *scores, float *output, int width) {
  softmax_row<false>(scores, output, width);
}
