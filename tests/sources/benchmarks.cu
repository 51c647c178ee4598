// Kernels that tests/benchmarks/bench_compiled.py also writes for numba's simulator.
extern "C" __global__ void block_sums(float *sums, const float *x, const float *y, int n) {
  __shared__ float partial[128];
  int thread = threadIdx.x, i = blockIdx.x * 128 + thread;
  partial[thread] = i < n ? x[i] * y[i] : 0.0f;
  __syncthreads();
  for (int half = 64; half > 0; half /= 2) {
    if (thread < half) partial[thread] += partial[thread + half];
    __syncthreads();
  }
  if (thread == 0) sums[blockIdx.x] = partial[0];
}

extern "C" __global__ void saxpy(float *y, const float *x, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}
