// What the assert macros call. It is a function, so that AscendC::assert works too.
#pragma once

#include <cstdio>
#include <type_traits>

#include "npusim/language.h"

namespace npusim {

// A value as printf takes it. C++ would pass a 16-bit float, or one of our wrappers, as bits that no format fits.
template <class T>
auto printable(const T& value) {
    if constexpr (std::is_same_v<T, half> || std::is_same_v<T, bfloat16_t>) {
        return double(float(value));
    } else if constexpr (std::is_class_v<T>) {
        return printable(typename T::Plain(value));
    } else {
        return value;
    }
}

template <class... Values>
[[noreturn]] void failAssertion(const char* text, const char* format = "", Values... values) {
    char details[400], message[800];
    int (*const write)(char*, size_t, const char*, ...) = snprintf;  // the compiler then expects no literal format
    write(details, sizeof details, format, printable(values)...);
    snprintf(message, sizeof message, "assert(%s) fails%s%s", text, *details ? ": " : "", details);
    fail("crash", message);
}

}  // namespace npusim

template <class Condition, class... Values>
constexpr void npusim_assert(const char* text, const Condition& condition, Values... values) {
    if (!static_cast<bool>(condition)) npusim::failAssertion(text, values...);
}

namespace AscendC {
using ::npusim_assert;
}
