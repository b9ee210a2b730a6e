// Comparing, selecting, gathering and transposing.
#pragma once

#include "npusim/masks.h"

namespace AscendC {

struct GatherMaskParams {
    constexpr GatherMaskParams(int64_t blockStride, int64_t repeats, int64_t repeatStride, int64_t patternStride)
        : src0BlockStride(blockStride),
          src1RepeatStride(patternStride),
          repeatTimes(repeats),
          src0RepeatStride(repeatStride) {}
    constexpr GatherMaskParams() : GatherMaskParams(1, 0, 8, 8) {}

    npusim::U8 src0BlockStride, src1RepeatStride;
    npusim::U16 repeatTimes, src0RepeatStride;
};

struct GatherRepeatParams {
    constexpr GatherRepeatParams(int64_t block, int64_t repeat) : dstBlkStride(block), dstRepStride(repeat) {}
    constexpr GatherRepeatParams() : GatherRepeatParams(1, 8) {}

    npusim::U8 dstBlkStride, dstRepStride;
};

struct TransDataTo5HDParams {
    constexpr TransDataTo5HDParams(bool toHigh, bool fromHigh, int64_t repeats, int64_t dstStride, int64_t srcStride)
        : dstHighHalf(toHigh),
          srcHighHalf(fromHigh),
          repeatTimes(repeats),
          dstRepStride(dstStride),
          srcRepStride(srcStride) {}
    constexpr TransDataTo5HDParams() : TransDataTo5HDParams(false, false, 1, 0, 0) {}

    bool dstHighHalf, srcHighHalf;
    npusim::U8 repeatTimes;
    npusim::U16 dstRepStride, srcRepStride;
};

// A comparison ignores the mask.
template <class T, class U, bool setsMask = true>
void Compare(const LocalTensor<U>& bits, const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode,
             npusim::Mask mask, int64_t repeats, const BinaryRepeatParams& params) {
    using namespace npusim;
    if (setsMask) mask.set();
    issueOnVector("compare", {destination(bits), operand("src0", a), operand("src1", b), integer("mode", mode),
                              integer("repeats", repeats, 8), NPUSIM_BINARY_STRIDES(params)});
}

template <class T, class U, bool setsMask = true>
void CompareScalar(const LocalTensor<U>& bits, const LocalTensor<T>& a, npusim::Given<T> b, CMPMODE mode,
                   npusim::Mask mask, int64_t repeats, const UnaryRepeatParams& params) {
    using namespace npusim;
    if (setsMask) mask.set();
    issueOnVector("compare_scalar", {destination(bits), operand("src", a), number("scalar", b), integer("mode", mode),
                                     integer("repeats", repeats, 8), NPUSIM_UNARY_STRIDES(params)});
}

}  // namespace AscendC

namespace npusim {

// Calls `part(first element, repeats)` for pieces of a count that one instruction can take, and whose bits start on a
// block.
template <class T, class Part>
void inWholeRepeats(uint32_t count, Part part) {
    constexpr uint32_t LANES = 256 / sizeof(T), MOST = 252;
    if (!CUBE_BUILD && count % LANES) fail("illegal", "the count of a comparison must fill whole repeats of 256 bytes");
    for (uint32_t done = 0; done < count / LANES; done += MOST) part(done * LANES, min(MOST, count / LANES - done));
}

template <class Tensor>
NPUSIM_INLINE void gatherMask(const Tensor& dst, const Tensor& src, Field pattern, bool counted, uint32_t count,
                              const AscendC::GatherMaskParams& params, uint64_t& kept) {
    if constexpr (!CUBE_BUILD) {
        usesVector();
        const Fields fields = {destination(dst),
                               operand("src", src),
                               pattern,
                               integer("counted", counted),
                               integer("count", counted ? count : 0),
                               integer("repeats", params.repeatTimes),
                               integer("src_blk_stride", params.src0BlockStride),
                               integer("src_rep_stride", params.src0RepeatStride),
                               integer("pattern_rep_stride", params.src1RepeatStride)};
        if (pattern.kind == Field::LOCAL) {
            kept = ask("gather_mask", fields);
        } else {
            issue("gather_mask", fields);
            // A built-in pattern keeps every second lane, every fourth, or all, so the count needs no values.
            const uint64_t lanes = counted ? count : 256 / sizeof(typename Tensor::PrimType);
            const uint64_t period = pattern.value <= 2 ? 2 : pattern.value <= 6 ? 4 : 1;
            const uint64_t first = (pattern.value - (period == 2 ? 1 : 3)) % period;
            kept = params.repeatTimes * ((lanes + period - 1 - first) / period);
        }
        AscendC::SetMaskNorm();
        AscendC::ResetMask();
    }
}

}  // namespace npusim

namespace AscendC {

template <class T, class U>
void Compare(const LocalTensor<U>& bits, const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode,
             uint32_t count) {
    npusim::inWholeRepeats<T>(count, [&](uint32_t first, uint32_t repeats) {
        Compare<T, U, false>(bits[first / SizeOfBits<U>::value], a[first], b[first], mode, 0, repeats, {});
    });
}

template <class T, class U>
void CompareScalar(const LocalTensor<U>& bits, const LocalTensor<T>& a, npusim::Given<T> b, CMPMODE mode,
                   uint32_t count) {
    npusim::inWholeRepeats<T>(count, [&](uint32_t first, uint32_t repeats) {
        CompareScalar<T, U, false>(bits[first / SizeOfBits<U>::value], a[first], b, mode, 0, repeats, {});
    });
}

template <class T, class U, bool setsMask = true>
void Compares(const LocalTensor<U>& bits, const LocalTensor<T>& a, npusim::Given<T> b, CMPMODE mode, npusim::Mask mask,
              int64_t repeats, const UnaryRepeatParams& params) {
    CompareScalar<T, U, setsMask>(bits, a, b, mode, mask, repeats, params);
}

template <class T, class U>
void Compares(const LocalTensor<U>& bits, const LocalTensor<T>& a, npusim::Given<T> b, CMPMODE mode, uint32_t count) {
    CompareScalar(bits, a, b, mode, count);
}

template <class T, class U, bool setsMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a, const LocalTensor<T>& b,
            SELMODE mode, npusim::Mask mask, int64_t repeats, const BinaryRepeatParams& params) {
    using namespace npusim;
    if (setsMask) mask.set();
    issueOnVector("select", {destination(dst), operand("bits", bits), operand("src0", a), operand("src1", b),
                             integer("mode", mode), NPUSIM_LANES(repeats), NPUSIM_BINARY_STRIDES(params)});
}

template <class T, class U, bool setsMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a, npusim::Given<T> b,
            SELMODE mode, npusim::Mask mask, int64_t repeats, const BinaryRepeatParams& params) {
    using namespace npusim;
    if (setsMask) mask.set();
    issueOnVector("select", {destination(dst), operand("bits", bits), operand("src0", a), number("src1", b),
                             integer("mode", mode), NPUSIM_LANES(repeats), NPUSIM_BINARY_STRIDES(params)});
}

template <class T, class U, class TensorOrScalar>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a, const TensorOrScalar& b,
            SELMODE mode, uint32_t count) {
    npusim::Counted counted(count);
    Select<T, U, false>(dst, bits, a, b, mode, 0, 1, {});
}

// The forms that go through the comparison register.
template <class T, bool setsMask = true>
void Compare(const LocalTensor<T>&, const LocalTensor<T>&, CMPMODE, npusim::Mask, const BinaryRepeatParams&) {
    npusim::notSimulated("Compare without a destination");
}

template <class T, SELMODE = SELMODE::VSEL_CMPMASK_SPR, class U>
void Select(const LocalTensor<T>&, const LocalTensor<U>&, const LocalTensor<T>&, uint8_t, const BinaryRepeatParams&) {
    npusim::notSimulated("Select from the comparison register");
}

template <class T, class U, GatherMaskMode = GatherMaskMode::VERSION_V2>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& pattern, bool counted,
                uint32_t count, const GatherMaskParams& params, uint64_t& kept) {
    npusim::gatherMask(dst, src, npusim::operand("pattern", pattern), counted, count, params, kept);
}

template <class T, GatherMaskMode = GatherMaskMode::VERSION_V2>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool counted, uint32_t count,
                const GatherMaskParams& params, uint64_t& kept) {
    npusim::gatherMask(dst, src, npusim::integer("pattern", pattern), counted, count, params, kept);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
            uint32_t baseBytes, npusim::Mask mask, int64_t repeats, int64_t dstRepStride) {
    using namespace npusim;
    mask.set();
    issueOnVector("gather", {destination(dst), operand("src", src), operand("offsets", offsets),
                             integer("base", baseBytes), integer("src_bytes", src.GetLength()), NPUSIM_LANES(repeats),
                             integer("dst_rep_stride", dstRepStride, 16)});
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
            uint32_t baseBytes, uint32_t count) {
    npusim::Counted counted(count);
    Gather(dst, src, offsets, baseBytes, count, 1, 8);
}

template <class T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
             int64_t repeats, const GatherRepeatParams& params) {
    using namespace npusim;
    issueOnVector("gatherb",
                  {destination(dst), operand("src", src), operand("offsets", offsets),
                   integer("src_bytes", src.GetLength()), integer("repeats", repeats, 8),
                   integer("dst_blk_stride", params.dstBlkStride), integer("dst_rep_stride", params.dstRepStride)});
}

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src) {
    npusim::issueOnVector("transpose", {npusim::destination(dst), npusim::operand("src", src)});
}

// The lists hold the byte addresses of 16 blocks of UB.
template <class T>
void TransDataTo5HD(const uint64_t dst[16], const uint64_t src[16], const TransDataTo5HDParams& params) {
    using namespace npusim;
#define NPUSIM_FOUR(name, list, i) \
    integer(name "_" #i "a", list[4 * i]), integer(name "_" #i "b", list[4 * i + 1]), \
        integer(name "_" #i "c", list[4 * i + 2]), integer(name "_" #i "d", list[4 * i + 3])
#define NPUSIM_SIXTEEN(list) \
    NPUSIM_FOUR(#list, list, 0), NPUSIM_FOUR(#list, list, 1), NPUSIM_FOUR(#list, list, 2), NPUSIM_FOUR(#list, list, 3)
    issueOnVector("trans_data_to_5hd",
                  {operand("ub", LocalTensor<T>(TPosition::VECCALC, 0, 0)), integer("repeats", params.repeatTimes),
                   integer("dst_rep_stride", params.dstRepStride), integer("src_rep_stride", params.srcRepStride),
                   NPUSIM_SIXTEEN(dst), NPUSIM_SIXTEEN(src)});
#undef NPUSIM_FOUR
#undef NPUSIM_SIXTEEN
}

template <class T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16],
                    const TransDataTo5HDParams& params) {
    uint64_t dstAddresses[16], srcAddresses[16];
    for (int i = 0; i < 16; ++i) {
        dstAddresses[i] = dst[i].GetPhyAddr();
        srcAddresses[i] = src[i].GetPhyAddr();
    }
    TransDataTo5HD<T>(dstAddresses, srcAddresses, params);
}

// The lists are in UB, and the scalar unit reads them.
template <class T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src,
                    const TransDataTo5HDParams& params) {
    uint64_t dstAddresses[16], srcAddresses[16];
    for (int i = 0; i < 16; ++i) {
        dstAddresses[i] = dst.GetValue(i);
        srcAddresses[i] = src.GetValue(i);
    }
    TransDataTo5HD<T>(dstAddresses, srcAddresses, params);
}

}  // namespace AscendC
