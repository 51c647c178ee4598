// For -rdc: a call to be linked, and global and shared memory that take no room in the file.
__device__ float table[100000];
extern __device__ float elsewhere(float);

__global__ void unlinked(float *x) {
  __shared__ float tile[4000];
  tile[threadIdx.x] = table[threadIdx.x] + x[threadIdx.x];
  __syncthreads();
  x[0] = elsewhere(tile[5]);
}
