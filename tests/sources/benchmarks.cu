// tests/benchmarks/bench_compiled.py also writes these two for numba's simulator.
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

// Each of the rest, like the two above, has a twin in benchmarks.c.

extern "C" __global__ void row_softmax(float *out, const float *in, int width) {
  int start = (blockIdx.x * 4 + threadIdx.x / 32) * width, lane = threadIdx.x % 32;
  float peak = in[start], total = 0;
  for (int c = lane; c < width; c += 32) peak = fmaxf(peak, in[start + c]);
  for (int step = 1; step < 32; step *= 2) peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, step));
  for (int c = lane; c < width; c += 32) total += out[start + c] = expf(in[start + c] - peak);
  for (int step = 1; step < 32; step *= 2) total += __shfl_xor_sync(~0u, total, step);
  for (int c = lane; c < width; c += 32) out[start + c] /= total;
}

extern "C" __global__ void tiled_product(float *out, const float *a, const float *b, int n) {
  __shared__ float of_a[256], of_b[256];
  int across = threadIdx.x % 16, down = threadIdx.x / 16;
  int i = blockIdx.x / (n / 16) * 16 + down, j = blockIdx.x % (n / 16) * 16 + across;
  float total = 0;
  for (int first = 0; first < n; first += 16) {
    __syncthreads();
    of_a[threadIdx.x] = a[i * n + first + across];
    of_b[threadIdx.x] = b[(first + down) * n + j];
    __syncthreads();
    for (int k = 0; k < 16; k++) total += of_a[16 * down + k] * of_b[16 * k + across];
  }
  out[i * n + j] = total;
}

// Neighbouring lanes leave the loop at very different times.
extern "C" __global__ void collatz_lengths(int *lengths, int first) {
  int at = blockIdx.x * blockDim.x + threadIdx.x, length = 0;
  for (unsigned long long n = first + 101 * at; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) length++;
  lengths[at] = length;
}

extern "C" __global__ void weighted_counts(float *bins, const int *keys, const float *by, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    atomicAdd(bins + keys[i], by[i]);
}

extern "C" __global__ void hash_chain(unsigned *hashes, int rounds) {
  unsigned hash = threadIdx.x;
  for (int round = 0; round < rounds; round++) hash = (hash + round ^ hash >> 13) * 0x85ebca6bu;
  hashes[threadIdx.x] = hash;
}

// Each block publishes its sum with a fence and a ticket, and the last one adds them up.
extern "C" __global__ void total_by_last_block(float *total, float *sums, unsigned *ticket,
                                               const float *x, int n) {
  __shared__ float of_warp[4];
  float sum = 0;
  for (int i = blockIdx.x * 128 + threadIdx.x; i < n; i += 128 * gridDim.x) sum += x[i];
  for (int apart = 16; apart; apart /= 2) sum += __shfl_xor_sync(~0u, sum, apart);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x) return;
  sums[blockIdx.x] = of_warp[0] + of_warp[1] + of_warp[2] + of_warp[3];
  __threadfence();
  if (atomicInc(ticket, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence();
  sum = 0;
  for (int block = 0; block < gridDim.x; block++) sum += sums[block];
  *total = sum;
}
