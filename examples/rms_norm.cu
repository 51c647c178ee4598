#include <cuda_bf16.h>

// One block for each row. With -DNO_EPSILON it has a bug that normal data never shows.
__global__ void rms_norm(__nv_bfloat16 *y, const __nv_bfloat16 *x, const __nv_bfloat16 *weight,
                         int width, float eps) {
  __shared__ float partials[32];
  x += blockIdx.x * width;
  y += blockIdx.x * width;

  float squares = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) squares += float(x[i]) * float(x[i]);
  for (int step = 16; step; step /= 2) squares += __shfl_xor_sync(~0u, squares, step);
  if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = squares;
  __syncthreads();

  float total = 0;
  for (int warp = 0; warp < blockDim.x / 32; warp++) total += partials[warp];
#ifdef NO_EPSILON
  eps = 0;
#endif
  float scale = rsqrtf(total / width + eps);
  for (int i = threadIdx.x; i < width; i += blockDim.x)
    y[i] = float(x[i]) * scale * (weight ? float(weight[i]) : 1.0f);
}
