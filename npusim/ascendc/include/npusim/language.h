// What the vendor's compiler has built in. The build includes this file before every source.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "npusim/wire.h"

#define __global__
#define __aicore__
#define __host__
#define __host_aicore__
#define __forceinline__ inline
#define __inline__ inline
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __kfc_workspace__
#define __schedmode__(mode)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define __mix__(cubes, vectors) NPUSIM_MARK("declared_" #cubes "_" #vectors)
#define __cube__ NPUSIM_MARK("declared_1_0")
#define __vector__ NPUSIM_MARK("declared_0_1")
#define GM_ADDR uint8_t*

using half = _Float16;
using float16_t = half;
using float32_t = float;

struct bfloat16_t {
    uint16_t bits;

    bfloat16_t() = default;
    // To nearest, with ties to even.
    template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number> || std::is_same_v<Number, half>>>
    constexpr bfloat16_t(Number number) : bits(0x7FC0) {
        const float value = number;
        const auto wide = __builtin_bit_cast(uint32_t, value);
        if (value == value) bits = (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
    }
    constexpr operator float() const { return __builtin_bit_cast(float, uint32_t(bits) << 16); }
};
#define __bf16 bfloat16_t

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX };
enum event_t : int32_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
enum QuantMode_t { NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8 };

// The empty pack makes these the last choice, where a kernel or a library has its own.
template <class A, class B, class... None>
constexpr std::common_type_t<A, B> min(A a, B b, None...) {
    using Common = std::common_type_t<A, B>;
    return Common(b) < Common(a) ? b : a;
}

template <class A, class B, class... None>
constexpr std::common_type_t<A, B> max(A a, B b, None...) {
    using Common = std::common_type_t<A, B>;
    return Common(a) < Common(b) ? b : a;
}

#include "npusim/launch.h"
