// Each kernel is right with `mended`, and has one bug without it.
#define KERNEL extern "C" __global__ void
#define FULL 0xffffffff

__device__ int slowly(int value) {
  for (int i = 0; i < (value & 3); i++) value = value * 3 + 1;
  return value;
}

KERNEL missing_syncwarp(int *out, int mended) {
  __shared__ int exchanged[32];
  int lane = threadIdx.x;
  exchanged[lane] = 0;
  __syncwarp();
  if (lane % 2) {
    exchanged[lane] = slowly(lane);  // the exchange
    if (mended) __syncwarp();
  } else {
    if (mended) __syncwarp();
    out[lane] = slowly(exchanged[lane + 1]);  // the neighbour's word
  }
}

KERNEL neighbouring_bytes(char *out, int mended) {
  __shared__ char bytes[64];
  int place = threadIdx.x % 32 * 2 + threadIdx.x / 32;
  bytes[place] = out[place] = place;
  out[place + 64] = bytes[mended ? place : place ^ 1];
}

KERNEL missing_fence(int *out, int mended) {
  out[2 + blockIdx.x] = blockIdx.x;
  if (mended) __threadfence();
  if (atomicAdd(out, 1) == gridDim.x - 1) out[1] = __ldcg(out + 2);
}

KERNEL unread_flag(int *out, int mended) {
  if (blockIdx.x == 0) {
    out[2] = 7;
    __threadfence();
    *(volatile int *)out = 1;
  } else {
    while (mended && !*(volatile int *)out) continue;
    __threadfence();
    out[1] = out[2];
  }
}

KERNEL read_beside_atomics(float *out, int mended) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, 1.0f);
  if (mended) __syncthreads();
  out[threadIdx.x] = *(volatile float *)&total;
}

KERNEL narrow_scope(int *out, int mended) {
  if (mended) atomicAdd(out, 1);
  else atomicAdd_block(out, 1);
}

KERNEL early_reset(int *out, int mended) {
  __threadfence();
  if (!mended || atomicAdd(out, 1) == gridDim.x - 1) *out = blockIdx.x;
}

KERNEL stack_overrun(int *out, int mended) {
  int table[64];
  for (int i = 0; i < 64; i++) table[(i + out[1]) % 64] = i;
  out[0] = table[out[1] + 64 - mended];
}

KERNEL unwritten_stack(int *out, int mended) {
  int table[8];
  for (int i = 0; i < 7 + mended; i++) table[(i + out[9]) % 8] = i;
  out[8] = table[out[9] + 7];
}

KERNEL unwritten_half(short *out, int mended) {
  __shared__ short halves[2];
  for (int i = 0; i <= mended; i++) halves[i] = i;
  out[0] = halves[out[1] + 1];
}

KERNEL short_dynamic_shared(int *out, int mended) {
  extern __shared__ int words[];
  words[threadIdx.x + 1 - mended] = 1;
  __syncthreads();
  out[threadIdx.x] = words[31 - threadIdx.x];
}

KERNEL absent_lane(int *out, int mended) {
  unsigned mask = mended ? FULL : 0xffff;
  if (mask >> threadIdx.x & 1) out[threadIdx.x] = __shfl_sync(mask, threadIdx.x, 20);
}

KERNEL crossed_waits(int *out, int mended) {
  if (threadIdx.x < 16) __syncwarp(mended ? 0xffff : FULL);
  __syncthreads();
  out[threadIdx.x] = 1;
}

KERNEL trapped(int *out, int mended) {
  if (!mended && threadIdx.x == 5) __trap();  // the trap
  out[threadIdx.x] = 1;
}

// These are harmless, and only pass when they are allowed to.

struct alignas(16) Point { float x, y, z; };

KERNEL padded_copy(Point *out, int) {
  __shared__ Point points[2];
  points[threadIdx.x].x = points[threadIdx.x].y = points[threadIdx.x].z = 1;
  __syncthreads();
  out[threadIdx.x] = points[1 - threadIdx.x];
}

KERNEL raised_flag(int *out, int step) {
  *out = 1 + step * (blockIdx.x == gridDim.x - 1);
}
