// A 16-bit float for host code, which mixes freely with other numbers and can be printed.
#pragma once

#include <algorithm>  // host code relies on getting this from the toolkit's headers

#include "npusim/language.h"

namespace npusim {

template <class Stored>
struct HostFloat {
    using Plain = float;
    Stored value;

    HostFloat() = default;
    template <class Number, class = decltype(float(std::declval<Number>()))>
    NPUSIM_INLINE constexpr HostFloat(Number number) : value(float(number)) {}
    NPUSIM_INLINE constexpr operator float() const { return value; }

#define NPUSIM_ROUNDED(sign) \
    template <class Other, class = std::enable_if_t<std::is_same_v<Other, HostFloat>>> \
    HostFloat operator sign(Other other) const { \
        return float(*this) sign float(other); \
    }
    // Between two of them, each operation rounds.
    NPUSIM_ROUNDED(+)
    NPUSIM_ROUNDED(-)
    NPUSIM_ROUNDED(*)
    NPUSIM_ROUNDED(/)
#undef NPUSIM_ROUNDED

    HostFloat& operator+=(float other) { return *this = float(*this) + other; }
    HostFloat& operator-=(float other) { return *this = float(*this) - other; }
    HostFloat& operator*=(float other) { return *this = float(*this) * other; }
    HostFloat& operator/=(float other) { return *this = float(*this) / other; }
};

}  // namespace npusim
