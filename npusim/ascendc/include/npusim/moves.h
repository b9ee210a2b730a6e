// DataCopy and its relatives, and the atomic modes of moves to GM.
#pragma once

#include "npusim/tensors.h"

namespace AscendC {

struct DataCopyParams {
    NPUSIM_INLINE constexpr DataCopyParams(int64_t bursts, int64_t blocks, int64_t srcGap, int64_t dstGap)
        : blockCount(bursts), blockLen(blocks), srcStride(srcGap), dstStride(dstGap) {}
    NPUSIM_INLINE constexpr DataCopyParams() : DataCopyParams(1, 0, 0, 0) {}

    npusim::U16 blockCount, blockLen;
    union {
        npusim::U16 srcStride, srcGap;
    };
    union {
        npusim::U16 dstStride, dstGap;
    };
};

struct DataCopyExtParams {
    NPUSIM_INLINE constexpr DataCopyExtParams(int64_t bursts, int64_t bytes, int64_t srcGap, int64_t dstGap,
                                              uint32_t reserved)
        : blockCount(bursts), blockLen(bytes), srcStride(srcGap), dstStride(dstGap), rsv(reserved) {}
    NPUSIM_INLINE constexpr DataCopyExtParams() : DataCopyExtParams(1, 0, 0, 0, 0) {}

    npusim::U16 blockCount;
    npusim::U32 blockLen, srcStride, dstStride;
    uint32_t rsv;
};

template <class T>
struct DataCopyPadExtParams {
    constexpr DataCopyPadExtParams(bool pad, int64_t left, int64_t right, T value)
        : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}
    constexpr DataCopyPadExtParams() = default;

    bool isPad = false;
    npusim::U8 leftPadding{0}, rightPadding{0};
    T paddingValue = T(0);
};

struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
    using DataCopyPadExtParams::DataCopyPadExtParams;
};

struct Nd2NzParams {
    NPUSIM_INLINE constexpr Nd2NzParams(int64_t matrices, int64_t rows, int64_t columns, int64_t srcMatrixStride,
                                        int64_t srcRowStride, int64_t dstStripStride, int64_t dstRowStride,
                                        int64_t dstMatrixStride)
        : ndNum(matrices),
          nValue(rows),
          dValue(columns),
          srcNdMatrixStride(srcMatrixStride),
          srcDValue(srcRowStride),
          dstNzC0Stride(dstStripStride),
          dstNzNStride(dstRowStride),
          dstNzMatrixStride(dstMatrixStride) {}
    NPUSIM_INLINE constexpr Nd2NzParams() : Nd2NzParams(0, 0, 0, 0, 0, 0, 0, 0) {}

    npusim::U16 ndNum, nValue, dValue, srcNdMatrixStride, srcDValue, dstNzC0Stride, dstNzNStride, dstNzMatrixStride;
};

template <class T>
struct InitConstValueParams {
    constexpr InitConstValueParams(int64_t repeats, int64_t units, int64_t gap, T value)
        : repeatTimes(repeats), blockNum(units), dstGap(gap), initValue(value) {}
    constexpr InitConstValueParams() = default;

    npusim::U16 repeatTimes{0}, blockNum{0}, dstGap{0};
    T initValue = T(0);
};

}  // namespace AscendC

namespace npusim {

NPUSIM_INLINE Field atomicMode() { return word("atomic", block->modes.atomic); }
NPUSIM_INLINE Field atomicType() { return word("atomic_type", block->modes.atomicType); }

template <class T>
void setAtomic(const char* mode) {
    block->modes.atomic = mode;
    block->modes.atomicType = TYPE_NAME<T>;
}

// The memories of its operands decide which kind of core a plain copy is for.
template <class Dst, class Src>
NPUSIM_INLINE void copyBlocks(const Dst& dst, const Src& src, const AscendC::DataCopyParams& params) {
    issue("data_copy", {destination(dst), operand("src", src), integer("block_count", params.blockCount),
                        integer("block_len", params.blockLen), integer("src_gap", params.srcStride),
                        integer("dst_gap", params.dstStride), atomicMode(), atomicType()});
}

// A remainder of less than a block is left behind, as on the chip.
template <class Dst, class T, template <class> class Src>
NPUSIM_INLINE void copyElements(const Dst& dst, const Src<T>& src, uint32_t count) {
    issue("data_copy_count",
          {destination(dst), operand("src", src), integer("nbytes", bytesOf<T>(count)), atomicMode(), atomicType()});
}

template <class Dst, class Src, class Params>
NPUSIM_INLINE void padIn(const Dst& dst, const Src& src, const Params& params, bool isPad, U8 left, U8 right,
                         uint64_t bits) {
    if (CUBE_BUILD) return;
    issue("data_copy_pad_in",
          {destination(dst), operand("src", src), integer("block_count", params.blockCount),
           integer("block_len", params.blockLen), integer("src_gap", params.srcStride),
           integer("dst_gap", params.dstStride), integer("is_pad", isPad), integer("left_padding", left),
           integer("right_padding", right), integer("padding_bits", bits)});
}

template <class Dst, class Src, class Params>
NPUSIM_INLINE void padOut(const Dst& dst, const Src& src, const Params& params) {
    issueOnVector("data_copy_pad_out",
                  {destination(dst), operand("src", src), integer("block_count", params.blockCount),
                   integer("block_len", params.blockLen), integer("src_gap", params.srcStride),
                   integer("dst_gap", params.dstStride), atomicMode(), atomicType()});
}

// UB has no instruction for ND to NZ, so each strip is a copy of its own. Every ND to NZ copy can reach this, so it
// must not mark its kernel as one for vector cores.
template <class T>
void loadStrips(const AscendC::LocalTensor<T>& dst, const AscendC::GlobalTensor<T>& src,
                const AscendC::Nd2NzParams& params) {
    constexpr int64_t BLOCK = 32 / sizeof(T), SIZE = sizeof(T);
    for (int64_t matrix = 0; matrix < params.ndNum; ++matrix) {
        for (int64_t first = 0; first < params.dValue; first += BLOCK) {
            const int64_t width = min(BLOCK, params.dValue - first);
            const AscendC::DataCopyExtParams rows(params.nValue, width * SIZE, (params.srcDValue - width) * SIZE,
                                                  params.dstNzNStride - 1, 0);
            padIn(dst[matrix * params.dstNzMatrixStride + first * params.dstNzC0Stride],
                  src[matrix * params.srcNdMatrixStride + first], rows, true, U8(0), U8(BLOCK - width), 0);
        }
    }
}

}  // namespace npusim

namespace AscendC {

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params) {
    npusim::copyBlocks(dst, src, params);
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params) {
    npusim::copyBlocks(dst, src, params);
}

// The types differ where fp16 is widened on its way to the bias table.
template <class T, class U = T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params) {
    npusim::copyBlocks(dst, src, params);
}

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count) {
    npusim::copyElements(dst, src, count);
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    npusim::copyElements(dst, src, count);
}

template <class T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    npusim::copyElements(dst, src, count);
}

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params) {
    using namespace npusim;
    if (GetPhyType(TPosition(dst.GetPosition())) == Hardware::UB) return loadStrips(dst, src, params);
    issue("nd2nz",
          {destination(dst), operand("src", src), integer("nd_num", params.ndNum), integer("n_value", params.nValue),
           integer("d_value", params.dValue), integer("src_nd_matrix_stride", params.srcNdMatrixStride),
           integer("src_d_value", params.srcDValue), integer("dst_nz_c0_stride", params.dstNzC0Stride),
           integer("dst_nz_n_stride", params.dstNzNStride), integer("dst_nz_matrix_stride", params.dstNzMatrixStride)});
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& params,
                 const DataCopyPadExtParams<npusim::Given<T>>& pad) {
    const uint64_t bits = pad.isPad ? npusim::bitsOf(pad.paddingValue) : npusim::block->modes.padBits;
    npusim::usesVector();
    npusim::padIn(dst, src, params, pad.isPad || npusim::block->modes.padIsSet, pad.leftPadding, pad.rightPadding,
                  bits);
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
                 const DataCopyPadParams& pad) {
    const uint64_t bits = pad.isPad ? pad.paddingValue : npusim::block->modes.padBits;
    npusim::usesVector();
    npusim::padIn(dst, src, params, pad.isPad || npusim::block->modes.padIsSet, pad.leftPadding, pad.rightPadding,
                  bits);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& params) {
    npusim::padOut(dst, src, params);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params) {
    npusim::padOut(dst, src, params);
}

template <class T, TPosition position = TPosition::MAX>
void SetPadValue(T value) {
    npusim::block->modes.padBits = npusim::bitsOf(value);
    npusim::block->modes.padIsSet = true;
}

template <class T>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<npusim::Given<T>>& params) {
    using namespace npusim;
    issueOnCube("fill",
                {destination(dst), integer("repeat_times", params.repeatTimes), integer("block_num", params.blockNum),
                 integer("dst_gap", params.dstGap), number("value", params.initValue)});
}

template <class T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<npusim::Given<T>>& params) {
    Fill(dst, params);
}

template <class T>
void SetAtomicAdd() {
    npusim::setAtomic<T>("add");
}

template <class T>
void SetAtomicMax() {
    npusim::setAtomic<T>("max");
}

template <class T>
void SetAtomicMin() {
    npusim::setAtomic<T>("min");
}

template <class T>
void SetAtomicType() {
    npusim::setAtomic<T>(npusim::block->modes.atomic);
}

inline void SetAtomicNone() { npusim::block->modes.atomic = ""; }
inline void DisableDmaAtomic() { SetAtomicNone(); }

}  // namespace AscendC
