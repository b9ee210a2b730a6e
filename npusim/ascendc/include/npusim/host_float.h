// A 16-bit float for host code, which mixes freely with other numbers and can be printed.
#pragma once

#include "npusim/language.h"

namespace npusim {

template <class Stored>
struct HostFloat {
    Stored value;

    HostFloat() = default;
    template <class Number, class = decltype(float(std::declval<Number>()))>
    NPUSIM_INLINE constexpr HostFloat(Number number) : value(float(number)) {}
    NPUSIM_INLINE constexpr operator float() const { return value; }

    HostFloat& operator+=(float other) { return *this = float(*this) + other; }
    HostFloat& operator-=(float other) { return *this = float(*this) - other; }
    HostFloat& operator*=(float other) { return *this = float(*this) * other; }
    HostFloat& operator/=(float other) { return *this = float(*this) / other; }
};

}  // namespace npusim
