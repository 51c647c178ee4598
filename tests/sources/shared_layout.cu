// Arrays of several sizes and alignments, which a debug build lays out in an order of its own.
__global__ void arrays(int* out, int in_bytes, int in_halves, int in_wide) {
    __shared__ char bytes[3];
    __shared__ double wide[5];
    __shared__ __align__(32) short halves[7];
    int t = threadIdx.x;
    if (t < 3) bytes[t] = 1;
    if (t < 5) wide[t] = 2;
    halves[t] = 4;
    __syncthreads();
    out[t] = bytes[in_bytes] + halves[in_halves] + wide[in_wide];
}
