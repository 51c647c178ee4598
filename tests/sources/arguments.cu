struct Span { char tag; float *data; int length; };
struct Pair { Span first, second; };

__global__ void gather(float *out, const float *in, int stride) {
  out[threadIdx.x] = in[(int)threadIdx.x * stride];
}

__global__ void copy_quads(float4 *out, const float4 *in) { out[threadIdx.x] = in[threadIdx.x]; }

__global__ void copy_halves(short *out, const short *in) { out[threadIdx.x] = in[threadIdx.x]; }

__global__ void interleave(float *even, float *odd) {
  even[2 * threadIdx.x] = 1;
  odd[2 * threadIdx.x] = 2;
}

__global__ void shift(float *out, const float *in) {
  float value = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = value;
}

__global__ void optional(float *out, const float *bias) {
  if (bias) out[threadIdx.x] += bias[threadIdx.x];
}

__global__ void spans(Pair pair) {
  if (threadIdx.x < pair.first.length)
    pair.first.data[threadIdx.x] = pair.second.data[threadIdx.x] + pair.second.tag;
}

__global__ void each_array(float **arrays) {
  if (arrays[blockIdx.x]) arrays[blockIdx.x][threadIdx.x] += blockIdx.x + 1;
}

__global__ void each_span(const Span *spans) {
  if (threadIdx.x < spans[blockIdx.x].length) spans[blockIdx.x].data[threadIdx.x] = 7;
}

__global__ void branches(float *out, int n) {
  __shared__ float tile[32][32];
  tile[threadIdx.x][0] = threadIdx.x;  // conflict
  __syncthreads();
  out[8 * threadIdx.x] = tile[0][0];  // scattered
  if (n > 1000)
    out[1] = 2;  // guarded
  for (int i = 2000; i < n; i++)
    out[2] += sinf(out[i]);  // looped
  out[8 * threadIdx.x + 3] = n;  // last
}

__global__ void lookup(float *out, const float *table, const int *ids, int bias) {
  out[threadIdx.x] = table[ids[threadIdx.x]] + bias;
}
