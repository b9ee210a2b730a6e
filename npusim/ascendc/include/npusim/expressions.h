// `dst = a + b` and its relatives, which work on the whole of dst.
#pragma once

#include "npusim/arithmetic.h"
#include "npusim/selection.h"

#define NPUSIM_OPERATOR(sign, call) \
    template <class T> \
    auto operator sign(const LocalTensor<T>& a, const LocalTensor<T>& b) { \
        return npusim::expression([a, b](const auto& dst) { call; }); \
    }

namespace AscendC {

NPUSIM_OPERATOR(+, Add(dst, a, b, dst.GetSize()))
NPUSIM_OPERATOR(-, Sub(dst, a, b, dst.GetSize()))
NPUSIM_OPERATOR(*, Mul(dst, a, b, dst.GetSize()))
NPUSIM_OPERATOR(/, Div(dst, a, b, dst.GetSize()))
NPUSIM_OPERATOR(&, And(dst, a, b, dst.GetSize()))
NPUSIM_OPERATOR(|, Or(dst, a, b, dst.GetSize()))

// A comparison gives a bit for each element of its sources.
NPUSIM_OPERATOR(<, Compare(dst, a, b, CMPMODE::LT, a.GetSize()))
NPUSIM_OPERATOR(>, Compare(dst, a, b, CMPMODE::GT, a.GetSize()))
NPUSIM_OPERATOR(<=, Compare(dst, a, b, CMPMODE::LE, a.GetSize()))
NPUSIM_OPERATOR(>=, Compare(dst, a, b, CMPMODE::GE, a.GetSize()))
NPUSIM_OPERATOR(==, Compare(dst, a, b, CMPMODE::EQ, a.GetSize()))
NPUSIM_OPERATOR(!=, Compare(dst, a, b, CMPMODE::NE, a.GetSize()))

}  // namespace AscendC

#undef NPUSIM_OPERATOR
