// C = A B' by CUTLASS's warp-specialised kernels for SM90, in clusters.
//
// Their parameters come from CUTLASS's host code. So this is a program, which prints a launch as JSON. It stands in
// for the driver, and marks each tensor map with the number of the call that describes it.
#define CUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL
#include <cutlass/cutlass.h>
#include <cute/tensor.hpp>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <cutlass/gemm/kernel/tile_scheduler.hpp>

using namespace cute;
using Rows = cutlass::layout::RowMajor;

template <class Tile, class Cluster, class Schedule, class EpilogueSchedule> struct Choice {
    using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
        cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto,
        float, float, half_t, Rows, 8, half_t, Rows, 8, EpilogueSchedule>::CollectiveOp;
    using Stages = cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>;
    using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
        cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, half_t, Rows, 8, half_t, cutlass::layout::ColumnMajor, 8,
        float, Tile, Cluster, Stages, Schedule>::CollectiveOp;
    using Kernel = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int>, Mainloop, Epilogue>;
};

using Cooperative = Choice<Shape<_128, _128, _64>, Shape<_2, _2, _1>, cutlass::gemm::KernelTmaWarpSpecializedCooperative,
                           cutlass::epilogue::TmaWarpSpecializedCooperative>::Kernel;
using Pingpong = Choice<Shape<_64, _128, _64>, Shape<_2, _1, _1>, cutlass::gemm::KernelTmaWarpSpecializedPingpong,
                        cutlass::epilogue::TmaWarpSpecialized>::Kernel;

#define ENTRY(name, Kernel) \
    extern "C" __global__ void __launch_bounds__(Kernel::MaxThreadsPerBlock, 1) name(const __grid_constant__ Kernel::Params parameters) { \
        extern __shared__ char memory[]; \
        Kernel()(parameters, memory); \
    }

ENTRY(cooperative, Cooperative)
ENTRY(pingpong, Pingpong)

int maps_made = 0;

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType, cuuint32_t rank, void* address, const cuuint64_t*,
                                const cuuint64_t*, const cuuint32_t* box, const cuuint32_t*, CUtensorMapInterleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
    printf("{\"array\": %ld, \"rank\": %d, \"box\": [%d, %d], \"swizzle\": %d}\n",
           long(address) >> 20, rank, box[1], box[0], swizzle ? 16 << swizzle : 0);
    *map = {};
    sprintf((char*)map + 32, "tensor map %d", maps_made++);
    return CUDA_SUCCESS;
}

// D = A B' + C, where the arrays are numbered from 1 in that order.
template <class Kernel> void describe(int m, int n, int k, int multiprocessors) {
    auto array = [](long number) { return (half_t*)(number << 20); };
    auto rows = [](long length) { return make_stride(length, _1{}, 0l); };
    typename Kernel::Arguments arguments{
        cutlass::gemm::GemmUniversalMode::kGemm, {m, n, k}, {array(2), rows(k), array(3), rows(k)},
        {{1.f, 1.f}, array(4), rows(n), array(1), rows(n)}, {0, multiprocessors}};
    auto parameters = Kernel::to_underlying_arguments(arguments, nullptr);
    dim3 grid = Kernel::get_grid_shape(parameters);
    typename Kernel::ClusterShape cluster;
    printf("{\"grid\": [%d, %d, %d], \"block\": %d, \"cluster\": [%d, %d], \"shared_bytes\": %d, \"parameters\": \"",
           grid.x, grid.y, grid.z, Kernel::MaxThreadsPerBlock, int(get<0>(cluster)), int(get<1>(cluster)), Kernel::SharedStorageSize);
    for (size_t at = 0; at < sizeof parameters; at++) printf("%02x", ((unsigned char*)&parameters)[at]);
    puts("\"}");
}

int main(int, char** words) {
    auto number = [&](int at) { return atoi(words[at]); };
    (strcmp(words[1], "pingpong") ? describe<Cooperative> : describe<Pingpong>)(number(2), number(3), number(4), number(5));
}
