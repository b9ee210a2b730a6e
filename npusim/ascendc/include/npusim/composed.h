// Calls that are our own short sequences of basic instructions. Their values are right, but the vendor's sequences
// differ, so their times are approximate.
#pragma once

#include "npusim/routines.h"
#include "npusim/selection.h"

namespace npusim {

// For a call that is given no scratch tensor: the part of UB that the TPipe has not given out.
inline AscendC::LocalTensor<uint8_t> spareUb() {
    AscendC::LocalTensor<uint8_t> spare;
    if (block->pipe) AscendC::PopStackBuffer<uint8_t, TPosition::LCM>(spare);
    return spare;
}

// How many pieces of this size the scratch tensor holds.
inline uint32_t piecesIn(const AscendC::LocalTensor<uint8_t>& scratch, uint32_t bytes) {
    char problem[120];
    snprintf(problem, sizeof problem, "this call needs a scratch tensor of %u bytes, or as much UB left in the TPipe",
             bytes);
    if (!CUBE_BUILD && scratch.GetLength() < bytes) fail("overflow", problem);
    return scratch.GetLength() / bytes;
}

// dst = 1 + exp(-beta src)
template <class Tensor>
void onePlusExp(const Tensor& dst, const Tensor& src, float beta, uint32_t count) {
    AscendC::Muls(dst, src, -beta, count);
    pipe_barrier(PIPE_V);
    AscendC::Exp(dst, dst, count);
    pipe_barrier(PIPE_V);
    AscendC::Adds(dst, dst, 1, count);
    pipe_barrier(PIPE_V);
}

// Writes dense rows. The strides are those of the source, so 0 repeats a block or a row.
template <class T>
void spread(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, uint32_t rows, uint32_t columns,
            int blockStride, int rowStride) {
    if (columns * sizeof(T) % 32 || columns * sizeof(T) / 32 > 4095) {
        uint64_t kept;
        AscendC::GatherMask(dst, src, 7, true, columns, {blockStride, rows, rowStride, 0}, kept);
    } else {
        Counted counted(columns);
        AscendC::Copy<T, false>(dst, src, 0, rows, {1, blockStride, int64_t(columns * sizeof(T) / 32), rowStride});
    }
}

template <AscendC::ReduceType type, class... Arguments>
void combine(const Arguments&... arguments) {
    if constexpr (type == AscendC::ReduceType::SUM) AscendC::Add(arguments...);
    if constexpr (type == AscendC::ReduceType::MAX) AscendC::Max(arguments...);
    if constexpr (type == AscendC::ReduceType::MIN) AscendC::Min(arguments...);
    pipe_barrier(PIPE_V);
}

// One result for each row. A long row is first folded into one repeat, in its own place if that may be overwritten.
template <AscendC::ReduceType type, class T>
void reduceRows(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
                const AscendC::LocalTensor<uint8_t>& scratch, uint32_t rows, uint32_t columns, bool inPlace) {
    using namespace AscendC;
    constexpr uint32_t BLOCK = 32 / sizeof(T), LANES = 8 * BLOCK;
    inPlace |= columns <= LANES;
    const uint32_t pitch = DivCeil(columns, BLOCK), stride = pitch > 255 ? 0 : pitch, foldStride = inPlace ? stride : 8;
    const uint32_t step = !stride ? 1 : inPlace ? 255 : min(piecesIn(scratch, 256), 255U);
    for (uint32_t first = 0; first < rows; first += step) {
        const uint32_t count = min(step, rows - first);
        const LocalTensor<T> part = src[first * pitch * BLOCK], folded = inPlace ? part : scratch.ReinterpretCast<T>();
        if (!inPlace) piecesIn(scratch, 256), Copy(folded, part, LANES, count, {1, 1, 8, stride}), pipe_barrier(PIPE_V);
        for (uint32_t done = LANES; done < columns; done += LANES) {
            combine<type>(folded, folded, part[done], min(LANES, columns - done), count,
                          BinaryRepeatParams(1, 1, 1, foldStride, foldStride, stride));
        }
        ReduceRepeat<type>(dst[first], folded, min(LANES, columns), count, 1, 1, foldStride,
                           ReduceOrder::ORDER_ONLY_VALUE);
        pipe_barrier(PIPE_V);
    }
    ResetMask();
}

// One result for each column.
template <AscendC::ReduceType type, class T>
void reduceColumns(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, uint32_t rows,
                   uint32_t columns) {
    AscendC::Adds(dst, src, 0, columns);
    pipe_barrier(PIPE_V);
    const uint32_t pitch = AscendC::AlignUp(columns, 32 / sizeof(T));
    for (uint32_t row = 1; row < rows; ++row) combine<type>(dst, dst, src[row * pitch], columns);
}

}  // namespace npusim

// Of a matrix whose rows start on blocks.
#define NPUSIM_BY_PATTERN(Call, type) \
    template <class T, class Axes, bool mayOverwriteSource = false> \
    void Call(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch, \
              const uint32_t shape[], bool padded) { \
        if (npusim::CUBE_BUILD) return; \
        if (!padded && shape[1] * sizeof(T) % 32) npusim::notSimulated(#Call " of rows without padding"); \
        if (Axes::ALONG_ROWS) \
            return npusim::reduceRows<ReduceType::type>(dst, src, scratch, shape[0], shape[1], mayOverwriteSource); \
        npusim::reduceColumns<ReduceType::type>(dst, src, shape[0], shape[1]); \
    } \
    template <class T, class Axes, bool mayOverwriteSource = false> \
    void Call(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t shape[], bool padded) { \
        Call<T, Axes, mayOverwriteSource>(dst, src, npusim::spareUb(), shape, padded); \
    }

#define NPUSIM_THEN_RELU(Call, First) \
    template <class T, bool setsMask = true> \
    void Call(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, npusim::Mask mask, \
              int64_t repeats, const BinaryRepeatParams& params) { \
        First<T, setsMask>(dst, a, b, mask, repeats, params); \
        PipeBarrier<PIPE_V>(); \
        Maxs<T, false>(dst, dst, 0, 0, repeats, \
                       {params.dstBlkStride, params.dstBlkStride, params.dstRepStride, params.dstRepStride}); \
    } \
    template <class T> \
    void Call(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, int32_t count) { \
        npusim::Counted counted(count); \
        Call<T, false>(dst, a, b, 0, 1, {}); \
    }

namespace AscendC {

// R is the axis that is reduced, and A the one that stays.
namespace Pattern::Reduce {
struct AR {
    static constexpr bool ALONG_ROWS = true;
};
struct RA {
    static constexpr bool ALONG_ROWS = false;
};
}  // namespace Pattern::Reduce

NPUSIM_BY_PATTERN(ReduceSum, SUM)
NPUSIM_BY_PATTERN(ReduceMax, MAX)
NPUSIM_BY_PATTERN(ReduceMin, MIN)

NPUSIM_THEN_RELU(AddRelu, Add)
NPUSIM_THEN_RELU(SubRelu, Sub)
NPUSIM_THEN_RELU(FusedMulAddRelu, FusedMulAdd)
NPUSIM_THEN_RELU(MulAddRelu, FusedMulAdd)

template <class T, bool mayOverwriteSource = false>
void Sigmoid(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,
             uint32_t count) {
    const LocalTensor<T> ones = scratch.ReinterpretCast<T>();
    npusim::piecesIn(scratch, 32);
    Duplicate(ones, 1, 32 / sizeof(T));
    npusim::onePlusExp(dst, src, 1, count);
    npusim::Counted counted(count);
    Div<T, false>(dst, ones, dst, 0, 1, {1, 0, 1, 8, 0, 8});
    PipeBarrier<PIPE_V>();
}

template <class T, bool mayOverwriteSource = false>
void Sigmoid(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    Sigmoid(dst, src, npusim::spareUb(), count);
}

template <class T, bool mayOverwriteSource = false>
void Sigmoid(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint8_t>& scratch = npusim::spareUb()) {
    Sigmoid(dst, src, scratch, src.GetSize());
}

template <class T, bool mayOverwriteSource = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, npusim::Given<T> beta) {
    if (!npusim::CUBE_BUILD && dst.GetPhyAddr() == src.GetPhyAddr())
        npusim::fail("illegal", "Silu and Swish cannot work in place: give them another tensor for the result");
    npusim::onePlusExp(dst, src, beta, count);
    Div(dst, src, dst, count);
    PipeBarrier<PIPE_V>();
}

template <class T, bool mayOverwriteSource = false>
void Silu(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    Swish(dst, src, count, 1);
}

template <class T, int32_t axes, int32_t axis, bool mayOverwriteSource = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[],
               const uint32_t srcShape[], const LocalTensor<uint8_t>& scratch = npusim::spareUb()) {
    static_assert(axes <= 2 && axis < axes, "Broadcast takes one or two axes");
    if (npusim::CUBE_BUILD) return;
    if (sizeof(T) != 2 && sizeof(T) != 4) npusim::notSimulated("Broadcast of types other than 16 or 32 bits");
    const uint32_t rows = axes == 2 ? dstShape[0] : 1, columns = dstShape[axes - 1];
    const uint32_t srcRows = axes == 2 ? srcShape[0] : 1, srcColumns = srcShape[axes - 1];
    if (srcRows == rows && srcColumns == columns) {
        npusim::spread(dst, src, 1, rows * columns, 1, 0);
        return PipeBarrier<PIPE_V>();
    }
    const bool ofColumn = axis == axes - 1;
    if (ofColumn ? srcRows != rows || srcColumns != 1 : srcRows != 1 || srcColumns != columns)
        npusim::fail("illegal", "the source of Broadcast must have 1 along the axis, and else the result's shape");
    // Brcb makes a block of each value of a column. Every piece of 16 rows starts on a block.
    const LocalTensor<T> blocks = scratch.ReinterpretCast<T>();
    const uint32_t piece = rows <= 8 ? 8 : 16;
    const uint32_t step = ofColumn ? min(piece * npusim::piecesIn(scratch, 32 * piece), 240U) : 240;
    for (uint32_t first = 0; first < rows; first += step) {
        const uint32_t count = min(step, rows - first);
        if (ofColumn) Brcb(blocks, src[first], DivCeil(count, 8), {}), PipeBarrier<PIPE_V>();
        npusim::spread(dst[first * columns], ofColumn ? blocks : src, count, columns, !ofColumn, ofColumn);
        PipeBarrier<PIPE_V>();
    }
}

template <class T, int32_t axes, int32_t axis, bool mayOverwriteSource = false, class... Scratch>
void BroadCast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[],
               const uint32_t srcShape[], const Scratch&... scratch) {
    Broadcast<T, axes, axis>(dst, src, dstShape, srcShape, scratch...);
}

template <class T>
void Arange(const LocalTensor<T>& dst, npusim::Given<T> first, npusim::Given<T> step, int32_t count) {
    ArithProgression(dst, first, step, count);
}

}  // namespace AscendC

#undef NPUSIM_BY_PATTERN
#undef NPUSIM_THEN_RELU
