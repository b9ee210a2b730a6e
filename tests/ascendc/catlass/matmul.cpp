// A kernel of our own, which is assembled from CATLASS's blocks. It is launched as an entry.
#include "catlass/arch/arch.hpp"
#include "catlass/catlass.hpp"
#include "catlass/gemm/block/block_mmad.hpp"
#include "catlass/gemm/block/block_swizzle.hpp"
#include "catlass/gemm/dispatch_policy.hpp"
#include "catlass/gemm/gemm_type.hpp"
#include "catlass/gemm/kernel/basic_matmul.hpp"
#include "catlass/layout/layout.hpp"

using namespace Catlass;

__global__ __aicore__ void matmul(GM_ADDR a, GM_ADDR b, GM_ADDR c, uint32_t m, uint32_t n, uint32_t k) {
    using Rows = Gemm::GemmType<half, layout::RowMajor>;
    using Block = Gemm::Block::BlockMmad<Gemm::MmadAtlasA2Pingpong<true>, GemmShape<128, 256, 256>,
                                         GemmShape<128, 256, 64>, Rows, Rows, Rows>;
    using Kernel = Gemm::Kernel::BasicMatmul<Block, void, Gemm::Block::GemmIdentityBlockSwizzle<3, 0>>;
    Kernel()(Kernel::Params({m, n, k}, a, {m, k}, b, {k, n}, c, {m, n}));
}
