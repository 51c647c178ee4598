// Launched with 168 registers a thread. The first warpgroup hands most of its own to the others.
extern "C" __global__ void __launch_bounds__(384, 1) reverse(volatile int *values) {
  if (threadIdx.x < 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    int kept[210];
#pragma unroll
    for (int i = 0; i < 210; i++) kept[i] = values[210 * threadIdx.x + i];
#pragma unroll
    for (int i = 0; i < 210; i++) values[210 * threadIdx.x + i] = kept[209 - i];
  }
}
