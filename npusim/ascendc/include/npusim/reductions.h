// Reductions of blocks, pairs and repeats, under their old and new names. The order of mask and repeats varies.
#pragma once

#include "npusim/masks.h"

namespace npusim {

constexpr const char* REDUCTIONS[] = {"sum", "max", "min"};  // by ReduceType

template <class Tensor>
void reduce(const char* unit, AscendC::ReduceType type, const Tensor& dst, const Tensor& src, int64_t repeats,
            int64_t dstRepStride, int64_t srcBlkStride, int64_t srcRepStride,
            AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE) {
    issueOnVector("reduce", {word("unit", unit), word("name", REDUCTIONS[int(type)]), destination(dst),
                             operand("src", src), NPUSIM_LANES(repeats), integer("dst_rep_stride", dstRepStride, 16),
                             integer("src_blk_stride", srcBlkStride, 16), integer("src_rep_stride", srcRepStride, 16),
                             integer("order", order)});
}

}  // namespace npusim

namespace AscendC {

template <ReduceType type, class T, bool setsMask = true>
void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<T>& src, npusim::Mask mask, int64_t repeats,
                     int64_t dstRepStride, int64_t srcBlkStride, int64_t srcRepStride) {
    if (setsMask) mask.set();
    npusim::reduce("block", type, dst, src, repeats, dstRepStride, srcBlkStride, srcRepStride);
}

template <ReduceType type, class T, bool setsMask = true>
void ReducePairElem(const LocalTensor<T>& dst, const LocalTensor<T>& src, npusim::Mask mask, int64_t repeats,
                    int64_t dstRepStride, int64_t srcBlkStride, int64_t srcRepStride) {
    if (setsMask) mask.set();
    npusim::reduce("pair", type, dst, src, repeats, dstRepStride, srcBlkStride, srcRepStride);
}

template <ReduceType type, class T, bool setsMask = true>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<T>& src, npusim::Mask mask, int64_t repeats,
                  int64_t dstRepStride, int64_t srcBlkStride, int64_t srcRepStride,
                  ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {
    if (setsMask) mask.set();
    npusim::reduce("repeat", type, dst, src, repeats, dstRepStride, srcBlkStride, srcRepStride,
                   type == ReduceType::SUM ? ReduceOrder::ORDER_ONLY_VALUE : order);
}

// Newer releases name the type of each operand.
#define NPUSIM_TWO_TYPES(Call) \
    template <ReduceType type, class T, class U, bool setsMask = true, class... Rest> \
    void Call(const LocalTensor<npusim::Given<T>>& dst, const LocalTensor<npusim::Given<U>>& src, npusim::Mask mask, \
              Rest... rest) { \
        Call<type, T, setsMask>(dst, src, mask, rest...); \
    }

NPUSIM_TWO_TYPES(ReduceDataBlock)
NPUSIM_TWO_TYPES(ReducePairElem)
NPUSIM_TWO_TYPES(ReduceRepeat)

#define NPUSIM_REPEATS_FIRST(OldName, NewName, type) \
    template <class T, bool setsMask = true> \
    void OldName(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeats, npusim::Mask mask, \
                 int64_t dstRepStride, int64_t srcBlkStride, int64_t srcRepStride) { \
        NewName<ReduceType::type, T, setsMask>(dst, src, mask, repeats, dstRepStride, srcBlkStride, srcRepStride); \
    }

#define NPUSIM_WHOLE(OldName, type) \
    template <class T, bool setsMask = true> \
    void OldName(const LocalTensor<T>& dst, const LocalTensor<T>& src, npusim::Mask mask, int64_t repeats, \
                 int64_t dstRepStride, int64_t srcBlkStride, int64_t srcRepStride, \
                 ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) { \
        ReduceRepeat<ReduceType::type, T, setsMask>(dst, src, mask, repeats, dstRepStride, srcBlkStride, srcRepStride, \
                                                    order); \
    }

NPUSIM_REPEATS_FIRST(BlockReduceSum, ReduceDataBlock, SUM)
NPUSIM_REPEATS_FIRST(BlockReduceMax, ReduceDataBlock, MAX)
NPUSIM_REPEATS_FIRST(BlockReduceMin, ReduceDataBlock, MIN)
NPUSIM_REPEATS_FIRST(PairReduceSum, ReducePairElem, SUM)
NPUSIM_WHOLE(WholeReduceSum, SUM)
NPUSIM_WHOLE(WholeReduceMax, MAX)
NPUSIM_WHOLE(WholeReduceMin, MIN)

#undef NPUSIM_REPEATS_FIRST
#undef NPUSIM_TWO_TYPES
#undef NPUSIM_WHOLE

template <class T, bool setsMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeats, npusim::Mask mask, int64_t,
                     int64_t srcBlkStride, int64_t dstRepStride, int64_t srcRepStride) {
    WholeReduceSum<T, setsMask>(dst, src, mask, repeats, dstRepStride, srcBlkStride, srcRepStride);
}

}  // namespace AscendC
