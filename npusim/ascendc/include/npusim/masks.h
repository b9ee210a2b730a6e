// The mask register, and how a vector instruction steps through its operands.
#pragma once

#include "npusim/tensors.h"

namespace AscendC {

struct UnaryRepeatParams {
    NPUSIM_INLINE constexpr UnaryRepeatParams(int64_t dstBlock, int64_t srcBlock, int64_t dstRepeat, int64_t srcRepeat)
        : dstBlkStride(dstBlock), srcBlkStride(srcBlock), dstRepStride(dstRepeat), srcRepStride(srcRepeat) {}
    NPUSIM_INLINE constexpr UnaryRepeatParams() : UnaryRepeatParams(1, 1, 8, 8) {}

    npusim::U16 dstBlkStride, srcBlkStride;
    npusim::U8 dstRepStride, srcRepStride;
    uint32_t blockNumber = 8;
};

struct BinaryRepeatParams {
    NPUSIM_INLINE constexpr BinaryRepeatParams(int64_t dstBlock, int64_t src0Block, int64_t src1Block,
                                               int64_t dstRepeat, int64_t src0Repeat, int64_t src1Repeat)
        : dstBlkStride(dstBlock),
          src0BlkStride(src0Block),
          src1BlkStride(src1Block),
          dstRepStride(dstRepeat),
          src0RepStride(src0Repeat),
          src1RepStride(src1Repeat) {}
    NPUSIM_INLINE constexpr BinaryRepeatParams() : BinaryRepeatParams(1, 1, 1, 8, 8, 8) {}

    npusim::U8 dstBlkStride, src0BlkStride, src1BlkStride, dstRepStride, src0RepStride, src1RepStride;
    uint32_t blockNumber = 8;
};

inline void SetMaskCount() { npusim::block->modes.counterMask = true; }
inline void SetMaskNorm() { npusim::block->modes.counterMask = false; }

template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
    npusim::block->modes.maskHigh = high;
    npusim::block->modes.maskLow = low;
}

// The first `count` lanes, or in counter mode `count` elements.
template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t count) {
    const auto ones = [](int lanes) { return lanes <= 0 ? 0 : lanes >= 64 ? FULL_MASK : (1ULL << lanes) - 1; };
    if (mode == MaskMode::COUNTER || npusim::block->modes.counterMask) return SetVectorMask<T>(0, uint32_t(count));
    SetVectorMask<T>(ones(count - 64), ones(count));
}

inline void ResetMask() { SetVectorMask<half>(FULL_MASK, FULL_MASK); }

// Internal to the toolkit, but kernels call it.
struct AscendCUtils {
    template <class T>
    static void SetMask(uint64_t high, uint64_t low) {
        SetVectorMask<T>(high, low);
    }

    template <class T>
    static void SetMask(int32_t count) {
        SetVectorMask<T>(count);
    }
};

}  // namespace AscendC

inline void set_mask_count() { AscendC::SetMaskCount(); }
inline void set_mask_norm() { AscendC::SetMaskNorm(); }
inline void set_vector_mask(uint64_t high, uint64_t low) { AscendC::SetVectorMask<half>(high, low); }

namespace npusim {

// The `mask` argument of a call: a number of lanes, or two words with a bit for each lane.
class Mask {
public:
    template <class Count, class = std::enable_if_t<std::is_convertible_v<Count, int32_t>>>
    NPUSIM_INLINE Mask(Count count) : count_(count) {}
    NPUSIM_INLINE Mask(const uint64_t* words) : words_(words) {}

    void set() const {
        words_ ? AscendC::SetVectorMask<half>(words_[1], words_[0]) : AscendC::SetVectorMask<half>(count_);
    }

private:
    const uint64_t* words_ = nullptr;
    int32_t count_ = 0;
};

// While it lives, the mask counts elements. Afterwards it is normal and full, as after each call that takes a count.
template <bool setsMask = true>
struct Counted {
    explicit Counted(int32_t count) {
        if (!setsMask) return;
        AscendC::SetMaskCount();
        AscendC::SetVectorMask<half>(count);
    }
    ~Counted() {
        if (!setsMask) return;
        AscendC::SetMaskNorm();
        AscendC::ResetMask();
    }
};

// The repeat stride at which operands of type T lie densely, in an instruction whose other type is U.
template <class T, class U>
constexpr int DENSE_STRIDE =
    8 * AscendC::SizeOfBits<T>::value / max(AscendC::SizeOfBits<T>::value, AscendC::SizeOfBits<U>::value);

}  // namespace npusim

// The fields that say which lanes an instruction works on. In counter mode the number of repeats is ignored.
#define NPUSIM_LANES(repeats) \
    npusim::integer("mask_low", npusim::block->modes.maskLow), \
        npusim::integer("mask_high", npusim::block->modes.maskHigh), \
        npusim::integer("counter", npusim::block->modes.counterMask), \
        npusim::integer("repeats", repeats, npusim::block->modes.counterMask ? 0 : 8)

#define NPUSIM_UNARY_STRIDES(params) \
    npusim::integer("dst_blk_stride", params.dstBlkStride), npusim::integer("src_blk_stride", params.srcBlkStride), \
        npusim::integer("dst_rep_stride", params.dstRepStride), npusim::integer("src_rep_stride", params.srcRepStride)

#define NPUSIM_BINARY_STRIDES(params) \
    npusim::integer("dst_blk_stride", params.dstBlkStride), npusim::integer("src0_blk_stride", params.src0BlkStride), \
        npusim::integer("src1_blk_stride", params.src1BlkStride), \
        npusim::integer("dst_rep_stride", params.dstRepStride), \
        npusim::integer("src0_rep_stride", params.src0RepStride), \
        npusim::integer("src1_rep_stride", params.src1RepStride)
