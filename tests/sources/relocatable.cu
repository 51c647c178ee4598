// For -rdc: a function, shared memory and variables, all of which the linker has to place.
__device__ int factors[4] = {1, 2, 3, 4};
__constant__ int terms[2] = {5, 6};

__noinline__ __device__ int from_the_other_end(int x) {
  __shared__ int row[32];
  row[threadIdx.x] = x;
  __syncthreads();
  return row[31 - threadIdx.x] * factors[x % 4] + terms[1];
}

extern "C" __global__ void reversed(int *out) { out[threadIdx.x] = from_the_other_end(threadIdx.x); }
extern "C" __global__ void ones(int *out) { out[threadIdx.x] = 1; }
