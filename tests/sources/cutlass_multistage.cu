// C = A B' by CUTLASS's multistage kernel for SM80. Its parameters can be worked out on the device.
#include <cutlass/gemm/device/gemm.h>

using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using cutlass::gemm::GemmShape;
using Product = cutlass::gemm::device::Gemm<
    Half, Rows, Half, cutlass::layout::ColumnMajor, float, Rows, float, cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80,
    GemmShape<128, 128, 32>, GemmShape<64, 64, 32>, GemmShape<16, 8, 16>,
    cutlass::epilogue::thread::LinearCombination<float, 4, float, float>,
    cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, 4>::GemmKernel;

static_assert(sizeof(Product::SharedStorage) == 65536 && Product::kThreadCount == 128);

extern "C" __global__ void product(float* c, Half* a, Half* b, int m, int n, int k) {
    extern __shared__ __align__(16) char memory[];
    Product::Params parameters({m, n, k}, {int(gridDim.x), int(gridDim.y), 1}, {a, k}, {b, k}, {c, n}, {c, n}, {1.f, 0.f});
    Product()(parameters, *reinterpret_cast<Product::SharedStorage*>(memory));
}
