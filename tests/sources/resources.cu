// One kernel for each thing that a cubin can declare.
#include <cassert>
#include <cstdio>

__constant__ float taps[4] = {1, 2, 3, 4};
__constant__ int bias;
__device__ float table[3] = {5, 6, 7};
__device__ int counter;
__device__ float *middle = table + 1;
__device__ char vast[1 << 28];

struct Mixed { char a; double b; short c; };
struct Three { char x, y, z; };

__global__ void by_value(signed char a, short b, Three t, Mixed m, double *out) {
  *out = a + b + t.x + 10 * t.z + m.a + m.b + m.c;
}

__global__ void filter(float *out) { out[threadIdx.x] = taps[threadIdx.x] + bias; }
__global__ void look_up(float *out) { out[threadIdx.x] = table[threadIdx.x] + counter; }
__global__ void sine(float *x) { x[threadIdx.x] = sinf(x[threadIdx.x]); }

__device__ __noinline__ float pick(const float *x, int i) {
  float copy[20];
  for (int j = 0; j < 20; j++) copy[j] = x[j];
  return copy[i];
}
__global__ void calls(float *x, int i) { x[0] = pick(x, i); }

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__global__ void recurses(int *n) { *n = fibonacci(*n); }

__global__ void switches(float *x, int i) {
  float y = x[0];
  switch (i) {
    case 0: y *= y; break;
    case 1: y = expf(y); break;
    case 2: y = x[3]; break;
    case 3: y = logf(y); break;
    case 4: y += x[9]; break;
    case 5: x[7] = 1; break;
    case 6: x[17] = y; break;
    case 7: y = x[4] * x[5]; break;
  }
  x[1] = y;
}

__device__ __forceinline__ void add_twice(float *x, int i) {
  atomicAdd(x + i, 2.0f);
}
__global__ void inlines(float *x, int i) {
  add_twice(x, i);
  atomicAdd(x + 1, x[2] * x[3]);
}

__global__ void reverse(float *x, int last) {
  extern __shared__ float staged[];
  staged[last - threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = staged[last - (blockDim.x - 1 - threadIdx.x)];
}

__global__ void __launch_bounds__(64) bounded(float *x) { *x = 1; }
__global__ void textured(float *x, cudaTextureObject_t t) { *x = tex1Dfetch<float>(t, 0); }

__global__ void prints(float *x) { printf("%f", *x); }
__global__ void asserts(float *x) { assert(*x > 0); }
__global__ void follows(float *x) { *x = *middle; }
__global__ void hoards(char *x) { *x = vast[*x]; }

namespace ops {
template <typename T, int N, bool B> __global__ void fill(T *x) { *x = N; }
template __global__ void fill<float, 3, true>(float *);
template __global__ void fill<int, -4, false>(int *);
}
__global__ void overloaded(float *x) { *x = 1; }
__global__ void overloaded(int *x) { *x = 1; }
static __global__ void internal(int *x) { *x = 1; }
void keep() { internal<<<1, 1>>>(nullptr); }
