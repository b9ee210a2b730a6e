// Makes the fields of an instruction from a call's arguments.
#pragma once

#include "npusim/types.h"

namespace npusim {

// A member of a parameter struct. It reads as T does, but keeps what it was given, so that a cut value is reported.
template <class T>
class Narrow {
public:
    using Plain = T;

    NPUSIM_INLINE explicit constexpr Narrow(int64_t value = 0) : wide(value) {}
    NPUSIM_INLINE constexpr operator T() const { return T(wide); }
    NPUSIM_INLINE constexpr Narrow& operator=(int64_t value) { return wide = value, *this; }
    constexpr Narrow& operator+=(int64_t value) { return *this = T(wide) + value; }
    constexpr Narrow& operator-=(int64_t value) { return *this = T(wide) - value; }
    constexpr Narrow& operator*=(int64_t value) { return *this = T(wide) * value; }
    constexpr Narrow& operator/=(int64_t value) { return *this = T(wide) / value; }
    constexpr Narrow& operator<<=(int bits) { return *this = int64_t(T(wide)) << bits; }
    constexpr Narrow& operator>>=(int bits) { return *this = T(wide) >> bits; }
    constexpr Narrow& operator++() { return *this += 1; }
    constexpr Narrow& operator--() { return *this -= 1; }
    constexpr T operator++(int) { return T(++*this - 1); }
    constexpr T operator--(int) { return T(--*this + 1); }

    int64_t wide;
};
using U8 = Narrow<uint8_t>;
using U16 = Narrow<uint16_t>;
using U32 = Narrow<uint32_t>;

// A parameter of this type takes no part in deducing T.
template <class T>
using Given = typename std::enable_if<true, T>::type;

// The simulator's name for an element type.
template <class T>
constexpr const char* typeName() {
    using Plain = std::remove_cv_t<T>;
    if (std::is_same_v<Plain, half>) return "fp16";
    if (std::is_same_v<Plain, bfloat16_t>) return "bf16";
    if (std::is_same_v<Plain, float>) return "fp32";
    if (std::is_same_v<Plain, AscendC::int4b_t>) return "int4";
    const bool withSign = std::is_signed_v<Plain>;
    if (sizeof(T) == 1) return withSign ? "int8" : "uint8";
    if (sizeof(T) == 2) return withSign ? "int16" : "uint16";
    if (sizeof(T) == 4) return withSign ? "int32" : "uint32";
    return withSign ? "int64" : "uint64";
}
template <class T>
constexpr const char* TYPE_NAME = typeName<T>();

template <class T>
NPUSIM_INLINE constexpr int64_t bytesOf(int64_t elements) {
    return std::is_same_v<T, AscendC::int4b_t> ? elements / 2 : elements * int64_t(sizeof(T));
}

template <class T>
NPUSIM_INLINE Field integer(const char* name, T value, int32_t bits = 0) {
    return {name, Field::INTEGER, bits, int64_t(value), nullptr};
}

template <class T>
NPUSIM_INLINE Field integer(const char* name, const Narrow<T>& value) {
    return {name, Field::INTEGER, 8 * sizeof(T), value.wide, nullptr};
}

NPUSIM_INLINE Field word(const char* name, const char* text) { return {name, Field::WORD, 0, 0, text}; }

template <class T>
NPUSIM_INLINE Field number(const char* name, T value) {
    if constexpr (std::is_integral_v<T>) {
        return {name, Field::WHOLE_NUMBER, 0, int64_t(value), nullptr};
    } else {
        return {name, Field::REAL_NUMBER, 0, __builtin_bit_cast(int64_t, double(float(value))), nullptr};
    }
}

template <class T>
uint64_t bitsOf(T value) {
    static_assert(sizeof(T) <= sizeof(uint64_t), "the scalar unit moves at most 8 bytes at once");
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return bits;
}

template <class T>
T fromBits(uint64_t bits) {
    std::remove_cv_t<T> value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

// These are called for their marks alone.
NPUSIM_MARK("uses_cube") inline void usesCube() {}
NPUSIM_MARK("uses_vector") inline void usesVector() {}
NPUSIM_MARK("uses_both") inline void usesBoth() {}

// An instruction for the other kind of core does nothing.
NPUSIM_INLINE void issueOnVector(const char* call, Fields fields) {
    if constexpr (!CUBE_BUILD) usesVector(), issue(call, fields);
}

NPUSIM_INLINE void issueOnCube(const char* call, Fields fields) {
    if constexpr (CUBE_BUILD) usesCube(), issue(call, fields);
}

[[noreturn]] inline void notSimulated(const char* name) {
    char message[200];
    snprintf(message, sizeof message, "%s is declared, so that sources compile, but it is not simulated", name);
    fail("unsupported", message);
}

}  // namespace npusim
