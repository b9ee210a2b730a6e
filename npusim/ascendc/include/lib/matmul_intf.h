// Many kernels include this file and use nothing of it. One that does use the Matmul class gets a clear error.
#pragma once

#include "kernel_operator.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };

namespace AscendC {

template <TPosition position, CubeFormat format, class Element, auto... options>
struct MatmulType {
    using T = Element;
};

template <class A, class... Others>
class Matmul {
    static_assert(sizeof(A) == 0, "npusim does not simulate the high-level Matmul class; use Mmad, or CATLASS");
};

// Kernels use these two helpers of it. The empty pack makes them the last choice, where a kernel has its own.
template <class A, class B, class... None>
constexpr A CeilDiv(A a, B b, None...) {
    return b ? (a + b - 1) / b : 0;
}

template <class A, class B, class... None>
constexpr A CeilAlign(A a, B b, None...) {
    return b ? (a + b - 1) / b * b : 0;
}

}  // namespace AscendC

namespace matmul {
using namespace AscendC;
}
