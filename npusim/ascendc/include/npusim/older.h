// Types and registers of earlier chips and toolkits. Kernels for the 910B still name them, mostly in unused code.
#pragma once

#include "npusim/cube.h"

enum pad_t { PAD_NONE };

namespace AscendC {

using ::pad_t;
enum class BlockMode : uint8_t { BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR };
enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };

struct DataCopyEnhancedParams {
    DataCopyEnhancedParams() = default;
    DataCopyEnhancedParams(BlockMode mode, DeqScale scale, uint64_t, uint8_t, bool, pad_t, uint64_t)
        : blockMode(mode), deqScale(scale) {}

    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
    DeqScale deqScale = DeqScale::DEQ_NONE;
};

template <class Dst, class Src>
void DataCopy(const Dst&, const Src&, const DataCopyParams&, const DataCopyEnhancedParams&) {
    npusim::notSimulated("DataCopy with DataCopyEnhancedParams");
}

template <class T = int32_t>
struct FixpipeParams {
    explicit FixpipeParams(uint16_t = 0, uint16_t = 0, uint16_t = 0, uint32_t = 0) {}

    struct {
        bool nz2ndEn;
        uint16_t ndNum, srcNdStride, dstNdStride, originalNSize;
    } nz2ndParams = {};
    struct {
        QuantMode_t quantPre;
        uint64_t deqScalar;
    } quantParams = {};
    bool reluEn = false;
    uint8_t unitFlag = 0;
};

template <class Dst, class Src, class T>
void Fixpipe(const Dst&, const Src&, const FixpipeParams<T>&) {
    npusim::notSimulated("Fixpipe with FixpipeParams");
}

template <class Dst, class Src, class T>
void Fixpipe(const Dst& dst, const Src& src, const LocalTensor<uint64_t>&, const FixpipeParams<T>& params) {
    Fixpipe(dst, src, params);
}

}  // namespace AscendC

inline void set_padding(uint64_t bits) { npusim::block->modes.imagePadBits = bits; }
inline void set_atomic_none() { AscendC::SetAtomicNone(); }
inline void set_nd_para(uint64_t word) { AscendC::SetFixpipeNz2ndFlag(word, word >> 16, word >> 32); }
