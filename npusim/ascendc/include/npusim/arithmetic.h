// Vector instructions that work lane by lane. Each has a form with a count, and one with a mask, repeats and strides.
#pragma once

#include "npusim/masks.h"

namespace npusim {

template <class Dst, class Src>
void unary(const char* name, const Dst& dst, const Src& src, int64_t repeats, const AscendC::UnaryRepeatParams& params,
           Field extra = {}, Field more = {}) {
    issueOnVector("unary", {word("name", name), destination(dst), operand("src", src), NPUSIM_LANES(repeats),
                            NPUSIM_UNARY_STRIDES(params), extra, more});
}

template <class Dst, class Src>
void binary(const char* name, const Dst& dst, const Src& a, const Src& b, int64_t repeats,
            const AscendC::BinaryRepeatParams& params) {
    issueOnVector("binary", {word("name", name), destination(dst), operand("src0", a), operand("src1", b),
                             NPUSIM_LANES(repeats), NPUSIM_BINARY_STRIDES(params)});
}

}  // namespace npusim

#define NPUSIM_UNARY(Call, name) \
    template <class T, bool setsMask = true> \
    void Call(const LocalTensor<T>& dst, const LocalTensor<T>& src, npusim::Mask mask, int64_t repeats, \
              const UnaryRepeatParams& params) { \
        if (setsMask) mask.set(); \
        npusim::unary(name, dst, src, repeats, params); \
    } \
    template <class T, bool setsMask = true> \
    void Call(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count) { \
        npusim::Counted<setsMask> counted(count); \
        npusim::unary(name, dst, src, 1, {}); \
    }

#define NPUSIM_WITH_SCALAR(Call, name) \
    template <class T, bool setsMask = true> \
    void Call(const LocalTensor<T>& dst, const LocalTensor<T>& src, npusim::Given<T> scalar, npusim::Mask mask, \
              int64_t repeats, const UnaryRepeatParams& params) { \
        if (setsMask) mask.set(); \
        npusim::unary(name, dst, src, repeats, params, npusim::number("scalar", scalar)); \
    } \
    template <class T, bool setsMask = true> \
    void Call(const LocalTensor<T>& dst, const LocalTensor<T>& src, npusim::Given<T> scalar, int32_t count) { \
        npusim::Counted<setsMask> counted(count); \
        npusim::unary(name, dst, src, 1, {}, npusim::number("scalar", scalar)); \
    }

#define NPUSIM_BINARY(Call, name) \
    template <class T, bool setsMask = true> \
    void Call(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, npusim::Mask mask, \
              int64_t repeats, const BinaryRepeatParams& params) { \
        if (setsMask) mask.set(); \
        npusim::binary(name, dst, a, b, repeats, params); \
    } \
    template <class T, bool setsMask = true> \
    void Call(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, int32_t count) { \
        npusim::Counted<setsMask> counted(count); \
        npusim::binary(name, dst, a, b, 1, {}); \
    }

namespace AscendC {

NPUSIM_UNARY(Abs, "abs")
NPUSIM_UNARY(Exp, "exp")
NPUSIM_UNARY(Ln, "ln")
NPUSIM_UNARY(Not, "bit_not")
NPUSIM_UNARY(Reciprocal, "reciprocal")
NPUSIM_UNARY(Relu, "relu")
NPUSIM_UNARY(Rsqrt, "rsqrt")
NPUSIM_UNARY(Sqrt, "sqrt")

NPUSIM_WITH_SCALAR(Adds, "adds")
NPUSIM_WITH_SCALAR(LeakyRelu, "leaky_relu")
NPUSIM_WITH_SCALAR(Maxs, "maxs")
NPUSIM_WITH_SCALAR(Mins, "mins")
NPUSIM_WITH_SCALAR(Muls, "muls")

NPUSIM_BINARY(Add, "add")
NPUSIM_BINARY(And, "bit_and")
NPUSIM_BINARY(Div, "div")
NPUSIM_BINARY(FusedMulAdd, "fused_mul_add")
NPUSIM_BINARY(Max, "max")
NPUSIM_BINARY(Min, "min")
NPUSIM_BINARY(Mul, "mul")
NPUSIM_BINARY(Or, "bit_or")
NPUSIM_BINARY(Sub, "sub")

template <class T, bool setsMask = true>
void ShiftLeft(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t bits, npusim::Mask mask, int64_t repeats,
               const UnaryRepeatParams& params) {
    if (setsMask) mask.set();
    npusim::unary("shift_left", dst, src, repeats, params, npusim::integer("bits", bits));
}

template <class T, bool setsMask = true>
void ShiftLeft(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t bits, int32_t count) {
    npusim::Counted<setsMask> counted(count);
    ShiftLeft<T, false>(dst, src, bits, 0, 1, {});
}

template <class T, bool setsMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t bits, npusim::Mask mask, int64_t repeats,
                const UnaryRepeatParams& params, bool round = false) {
    if (setsMask) mask.set();
    npusim::unary(round ? "shift_right_rounded" : "shift_right", dst, src, repeats, params,
                  npusim::integer("bits", bits));
}

template <class T, bool setsMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t bits, int32_t count) {
    npusim::Counted<setsMask> counted(count);
    ShiftRight<T, false>(dst, src, bits, 0, 1, {});
}

template <class T, class U, bool setsMask = true>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, npusim::Given<U> scalar, npusim::Mask mask,
          int64_t repeats, const UnaryRepeatParams& params) {
    if (setsMask) mask.set();
    npusim::unary("axpy", dst, src, repeats, params, npusim::number("scalar", scalar));
}

template <class T, class U>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, npusim::Given<U> scalar, int32_t count) {
    npusim::Counted counted(count);
    Axpy<T, U, false>(dst, src, scalar, 0, 1, {1, 1, 8, npusim::DENSE_STRIDE<U, T>});
}

template <class T, class U, bool setsMask = true>
void MulAddDst(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b, npusim::Mask mask,
               int64_t repeats, const BinaryRepeatParams& params) {
    if (setsMask) mask.set();
    npusim::binary("mul_add_dst", dst, a, b, repeats, params);
}

template <class T, class U>
void MulAddDst(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b, int32_t count) {
    npusim::Counted counted(count);
    MulAddDst<T, U, false>(dst, a, b, 0, 1, {1, 1, 1, 8, npusim::DENSE_STRIDE<U, T>, npusim::DENSE_STRIDE<U, T>});
}

inline void SetDeqScale(half scale) { npusim::block->modes.deqScale = scale; }

template <class T, class U, bool setsMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, npusim::Mask mask, int64_t repeats,
          const UnaryRepeatParams& params) {
    if (setsMask) mask.set();
    if constexpr (std::is_same_v<T, half> && std::is_same_v<U, int32_t>) {
        npusim::unary("cast", dst, src, repeats, params, npusim::number("scale", npusim::block->modes.deqScale));
    } else {
        npusim::unary("cast", dst, src, repeats, params, npusim::integer("round_mode", mode),
                      npusim::integer("clamps", npusim::block->modes.castSaturates));
    }
}

template <class T, class U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, uint32_t count) {
    npusim::Counted counted(count);
    Cast<T, U, false>(dst, src, mode, 0, 1, {1, 1, npusim::DENSE_STRIDE<T, U>, npusim::DENSE_STRIDE<U, T>});
}

template <class T, bool setsMask = true>
void Duplicate(const LocalTensor<T>& dst, npusim::Given<T> scalar, npusim::Mask mask, int64_t repeats,
               int64_t blockStride, int64_t repeatStride) {
    using namespace npusim;
    if (setsMask) mask.set();
    issueOnVector("duplicate",
                  {destination(dst), number("scalar", scalar), NPUSIM_LANES(repeats),
                   integer("dst_blk_stride", blockStride, 16), integer("dst_rep_stride", repeatStride, 8)});
}

template <class T>
void Duplicate(const LocalTensor<T>& dst, npusim::Given<T> scalar, int32_t count) {
    npusim::Counted counted(count);
    Duplicate<T, false>(dst, scalar, 0, 1, 1, 8);
}

struct CopyRepeatParams {
    constexpr CopyRepeatParams(int64_t dstBlock, int64_t srcBlock, int64_t dstRepeat, int64_t srcRepeat)
        : dstStride(dstBlock), srcStride(srcBlock), dstRepeatSize(dstRepeat), srcRepeatSize(srcRepeat) {}
    constexpr CopyRepeatParams() : CopyRepeatParams(1, 1, 8, 8) {}

    npusim::U16 dstStride, srcStride, dstRepeatSize, srcRepeatSize;
};

template <class T, bool setsMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, npusim::Mask mask, int64_t repeats,
          const CopyRepeatParams& params) {
    using namespace npusim;
    if (setsMask) mask.set();
    issueOnVector("copy",
                  {destination(dst), operand("src", src), NPUSIM_LANES(repeats),
                   integer("dst_blk_stride", params.dstStride), integer("src_blk_stride", params.srcStride),
                   integer("dst_rep_stride", params.dstRepeatSize), integer("src_rep_stride", params.srcRepeatSize)});
}

struct BrcbRepeatParams {
    constexpr BrcbRepeatParams(int64_t block, int64_t repeat) : dstBlkStride(block), dstRepStride(repeat) {}
    constexpr BrcbRepeatParams() : BrcbRepeatParams(1, 8) {}

    npusim::U16 dstBlkStride, dstRepStride;
};

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeats, const BrcbRepeatParams& params) {
    using namespace npusim;
    issueOnVector("brcb",
                  {destination(dst), operand("src", src), integer("repeats", repeats, 8),
                   integer("dst_blk_stride", params.dstBlkStride), integer("dst_rep_stride", params.dstRepStride)});
}

}  // namespace AscendC

#undef NPUSIM_UNARY
#undef NPUSIM_WITH_SCALAR
#undef NPUSIM_BINARY
