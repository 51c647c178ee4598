// Kernels for SM90 and later. Each copies `in` to `out`, unless it is given a flaw.
#define KERNEL(name) extern "C" __global__ void name(int *out, const int *in, int flaw)
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

__device__ unsigned near(const void *p) { return __cvta_generic_to_shared(p); }

__device__ void wait(unsigned barrier) {
  PTX("{.reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again;}", "r"(barrier));
}

// Each warp's row has a copy and an mbarrier of its own.
KERNEL(bulk_copies) {
  __shared__ unsigned long long barriers[2];
  __shared__ alignas(16) int rows[64];
  int t = threadIdx.x;
  if (t < 2) PTX("mbarrier.init.shared.b64 [%0], 1;", "r"(near(barriers + t)));
  __syncthreads();
  for (int row = 0; row < 2 && t == 0; row++) {
    unsigned barrier = near(barriers + row);
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(barrier), "r"(flaw == 2 ? 256 : 128));
    PTX("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];",
        "r"(near(rows + 32 * row)), "l"(in + 32 * row + 4 * (flaw == 3)), "r"(barrier));
  }
  wait(near(barriers + (flaw == 1 ? 1 : t / 32)));
  out[t] = rows[t];
}

KERNEL(counted_arrival) {
  __shared__ unsigned long long barrier;
  __shared__ int row[64];
  int t = threadIdx.x;
  if (t == 0) PTX("mbarrier.init.shared.b64 [%0], 64;", "r"(near(&barrier)));
  __syncthreads();
  for (int at = 0; at < 63 && t == 0; at++) row[at] = in[at];
  if (t == 0 && flaw != 2) row[63] = in[63];
  if (t == 0) PTX("mbarrier.arrive.shared.b64 _, [%0], %1;", "r"(near(&barrier)), "r"(64 + (flaw == 1)));
  if (t == 0 && flaw == 2) row[63] = in[63];
  wait(near(&barrier));
  out[t] = row[t];
}

KERNEL(stored_matrices) {
  __shared__ alignas(16) int rows[16][4];
  int t = threadIdx.x, other = t ^ 32;
  PTX("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};", "r"(near(rows[other / 32 * 8 + t % 8])), "r"(in[other]));
  if (!flaw) __syncthreads();
  out[t] = rows[t / 4][t % 4];
}

KERNEL(textured) { out[threadIdx.x] = tex1Dfetch<int>(flaw, threadIdx.x); }
