// Kernels whose threads signal to each other. Each is right with a `flaw` of 0.
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
#define VOLATILE(place) (*(volatile int *)(place))

// The last block hands a row to the first, which therefore waits for a block that starts later.
KERNEL hand_over(int *out, int *flag, int flaw) {
  int t = threadIdx.x, writer = flaw == 6 ? 0 : gridDim.x - 1;
  if (blockIdx.x == writer) {
    if (flaw != 1) out[t] = t + 1;  // the payload
    if (flaw != 2) __syncthreads();
    if (t == 0) {
      if (flaw == 3) __threadfence_block();
      else if (flaw != 4) __threadfence();
      atomicExch(flag, 1);
    }
    if (flaw == 1) out[t] = t + 1;
  } else if (blockIdx.x == gridDim.x - 1 - writer) {
    if (t == 0) {
      while (!VOLATILE(flag)) continue;
      if (flaw != 5) __threadfence();
    }
    if (flaw != 6) __syncthreads();
    out[blockDim.x + t] = out[flaw == 1 ? 0 : blockDim.x - 1 - t];  // its reader
  }
}

// CUDA's own pattern: no fence follows the ticket, so the loads must bypass L1.
KERNEL last_block_sums(int *out, int *ticket, int flaw) {
  out[1 + blockIdx.x] = 1;
  __threadfence();
  if (atomicAdd(ticket, 1) != gridDim.x - 1) return;
  int total = 0;
  if (flaw) for (int b = 1; b <= gridDim.x; b++) total += out[b];
  else for (int b = 1; b <= gridDim.x; b++) total += __ldcg(out + b);
  *out = total;
}

KERNEL locked_counter(int *out, int *lock, int flaw) {
  while (atomicCAS(lock, 0, 1)) continue;
  __threadfence();
  *out += 1;
  if (!flaw) __threadfence();
  atomicExch(lock, 0);
}

KERNEL lock_in_shared_memory(int *out, int *, int flaw) {
  __shared__ int lock, total;
  if (threadIdx.x == 0) lock = total = 0;
  __syncthreads();
  if (threadIdx.x % 32 == 0) {
    while (atomicCAS(&lock, 0, 1)) continue;
    __threadfence_block();
    VOLATILE(&total) += 1;
    if (!flaw) __threadfence_block();
    VOLATILE(&lock) = 0;
  }
  __syncthreads();
  if (threadIdx.x == 0) *out = total;
}

// The first warp waits for the second.
KERNEL flag_in_shared_memory(int *out, int *, int flaw) {
  __shared__ int letter, is_ready;
  if (threadIdx.x == 0) is_ready = 0;
  __syncthreads();
  if (threadIdx.x == 32) {
    VOLATILE(&letter) = 5;
    if (!flaw) __threadfence_block();
    VOLATILE(&is_ready) = 1;
  } else if (threadIdx.x == 0) {
    while (!VOLATILE(&is_ready)) continue;
    __threadfence_block();
    *out = letter;
  }
}

KERNEL volatile_payload(int *out, int *flag, int flaw) {
  if (blockIdx.x) {
    VOLATILE(out + 1) = 5;
    if (!flaw) __threadfence();
    VOLATILE(flag) = 1;
  } else {
    while (!VOLATILE(flag)) continue;
    *out = VOLATILE(out + 1);
  }
}

// A fence is no barrier, however many atomics lie around it.
KERNEL fence_for_a_barrier(int *out, int *, int flaw) {
  __shared__ int arrived;
  if (threadIdx.x == 0) arrived = 0;
  __syncthreads();
  out[1 + threadIdx.x] = atomicAdd(&arrived, 1) >= 0;
  if (flaw) __threadfence();
  else __syncthreads();
  if (threadIdx.x == 0) *out = arrived;
}

// All threads read a word, and the store that follows is ordered after all but a middle one.
KERNEL one_reader_left_behind(int *out, int *flag, int flaw) {
  int t = blockIdx.x;
  out[1 + t] = *out;
  if (t != 7 || !flaw) __threadfence();
  if (atomicAdd(flag, 1) == gridDim.x - 1) *out = 9;
}

// Each block waits for the one after it.
KERNEL backward_chain(int *out, int *flags, int flaw) {
  int b = blockIdx.x, sum = 1;
  if (b + 1 < gridDim.x || flaw) {
    for (int pause = 1, polls = 0; !VOLATILE(flags + b + 1); pause = min(2 * pause, 64)) {  // the poll
      __nanosleep(pause);
      sum = ++polls > 0;
    }
    __threadfence();
    sum = 1 + out[b + 1];
  }
  out[b] = sum;
  __threadfence();
  VOLATILE(flags + b) = 1;
}

// Every thread reads what another block wrote. The flaw is to wait for one block too many.
KERNEL grid_barrier(int *out, int *arrived, int flaw) {
  int n = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x, polls = 0;
  out[n + i] = i;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(arrived, 1);
    while (VOLATILE(arrived) < gridDim.x + flaw) polls++;  // the wait for the grid
    __threadfence();
  }
  __syncthreads();  // the wait for that thread
  out[i] = out[2 * n - 1 - i] + (polls < 0);
}

// It gives up after so many polls, so it is no deadlock.
KERNEL patient_poll(int *out, int *flag, int polls) {
  int count = 0;
  while (!VOLATILE(flag) && count < polls) count++;
  out[blockIdx.x] = count;
}

// Every warp loads the row, as in an in-place rotation, and only the first keeps what it loaded.
KERNEL dropped_load(int *out, int *, int flaw) {
  int value, lane = threadIdx.x % 32;
  asm volatile("ld.global.s32 %0, [%1];" : "=r"(value) : "l"(out + lane));
  if (threadIdx.x < 32 || (flaw && threadIdx.x == 70)) out[threadIdx.x] = value + 1;
}

// Where each thread lands depends on the order.
KERNEL append(int *out, int *count, int) {
  out[atomicAdd(count, 1)] = blockIdx.x * blockDim.x + threadIdx.x;
}

// A scatter whose update is volatile and not atomic. One block after another, it is right.
KERNEL volatile_scatter(int width, const int *ids, const float *source, float *table) {
  volatile float *place = table + ids[blockIdx.x] * width + threadIdx.x;
  *place = *place + source[blockIdx.x * width + threadIdx.x];
}

// The blocks add in turn, from the last down. One thread polls, and all wait in its loop.
KERNEL taking_turns(int *out, int *turn, int flaw) {
  int mine = gridDim.x - 1 - blockIdx.x + flaw, seen = -1;
  while (__syncthreads_and(seen != mine))
    if (threadIdx.x == 0) asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(seen) : "l"(turn));
  out[threadIdx.x] += 1;
  __syncthreads();
  if (threadIdx.x == 0) asm volatile("st.release.gpu.b32 [%0], %1;" ::"l"(turn), "r"(mine + 1));
}

__device__ void raise_to(int *place, float value) {
  for (int old = *place, expected; __int_as_float(old) < value;)
    if (expected = old, (old = atomicCAS(place, expected, __float_as_int(value))) == expected) break;
}

// Each of these three loads on its way to a compare-and-swap, which does not check that load.
KERNEL largest_count(int *out, int *best, int flaw) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, 1);
  if (!flaw) __syncthreads();
  raise_to(best, count);
  __syncthreads();
  if (threadIdx.x == 0) *out = __int_as_float(*best);
}

// Floats are added in shared memory by loops of swaps.
KERNEL sum_in_two_steps(int *out, int *, int flaw) {
  __shared__ float parts[32], total;
  if (threadIdx.x < 32) parts[threadIdx.x] = 0;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  atomicAdd(&parts[threadIdx.x % 32], 1);
  if (!flaw) __syncthreads();
  if (threadIdx.x < 32) atomicAdd(&total, parts[threadIdx.x]);
  __syncthreads();
  if (threadIdx.x == 0) *out = total;
}

KERNEL largest_ticket(int *out, int *tickets, int flaw) {
  atomicAdd(tickets, 1);
  raise_to(out + 1, flaw ? *tickets : atomicAdd(tickets, 0));
  atomicMax(out, 1);
}

template <class Key> __device__ bool is_new(Key *table, Key key) {
  for (int slot = key * 7 % 32;; slot = (slot + 1) % 32) {
    Key held = table[slot];
    if (!held && !(held = atomicCAS(table + slot, 0, key))) return true;
    if (held == key) return false;
  }
}

__device__ __noinline__ void raise_anywhere(int *place, float value) { raise_to(place, value); }

// Every plain load here is of a word that a swap then checks. `out[0]` counts 20 keys four times.
KERNEL checked_by_swaps(int *out, int *once, int) {
  __shared__ int keys[32], best, lock;
  __shared__ double sum;
  int t = threadIdx.x, key = t % 20 + 1;
  if (t < 32) keys[t] = 0;
  if (t == 0) sum = best = lock = 0;
  __syncthreads();
  atomicAdd(out, is_new(keys, key) * (blockIdx.x == 0) + is_new(out + 32, key));
  atomicAdd(out, is_new((unsigned long long *)(out + 64), (unsigned long long)key));
  if (!*once && !atomicCAS(once, 0, 1)) atomicAdd(out, 20);
  atomicAdd(&sum, 1);
  raise_to(&best, t);
  raise_anywhere(t % 2 ? &best : out + 1, t);
  atomicAdd((__half *)(out + 2) + t % 3, __half(1));
  unsigned short *narrow = (unsigned short *)(out + 4) + t % 3, old = *narrow, expected;
  do expected = old, old = atomicCAS(narrow, expected, expected + 1);
  while (old != expected);
  if (t % 32 == 0) {
    while (VOLATILE(&lock) || atomicCAS(&lock, 0, 1)) continue;
    atomicExch(&lock, 0);
  }
}

// Two atomics are not one. The window between them is a tiny part of each block's run.
KERNEL late_lost_update(int *out, int *zeros, int) {
  int sum = 1;
  for (int i = 0; i < 200; i++) sum += zeros[(i + threadIdx.x) % gridDim.x];
  __syncthreads();
  if (threadIdx.x == 0) atomicExch(out, atomicAdd(out, 0) + sum);
}
