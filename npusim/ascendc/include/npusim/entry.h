// For generated code: the `main` for a config's `entry`, and the headers for ACLRT_LAUNCH_KERNEL.
#pragma once

#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "npusim/language.h"

namespace npusim {

// A number from the command line, so that another value needs no new build. It takes the type that it is given to.
struct Number {
    const char* place;  // in the config
    const char* text;

    template <class T>
    operator T() const {
        char* end;
        const long double value = strtold(text, &end);
        if constexpr (std::is_pointer_v<T>) {
            if (value != 0) refuseArgument(place, "the kernel takes a pointer here: give a tensor, or 0 for null");
            return nullptr;
        } else if constexpr (std::is_enum_v<T>) {
            return T(std::underlying_type_t<T>(*this));
        } else if constexpr (std::is_integral_v<T>) {
            if (static_cast<long double>(T(value)) != value) refuseArgument(place, "does not fit its integer type");
            return T(value);
        } else {
            static_assert(std::is_constructible_v<T, double>,
                          "the config has a number where the kernel takes a struct");
            return T(double(value));
        }
    }
};

// A tensor in GM. A struct that the kernel takes by value is copied from it.
struct Tensor {
    const char* place;
    void* address;

    template <class T>
    operator T() const {
        if constexpr (std::is_pointer_v<T>) {
            return static_cast<T>(address);
        } else if constexpr (std::is_class_v<T> && !std::is_same_v<T, bfloat16_t>) {
            return *static_cast<const T*>(address);
        } else {
            refuseArgument(place, "the kernel takes a number here");
        }
    }
};

template <class T>
auto as(Number number) {
    return number.operator std::remove_reference_t<T>();
}

// ACLRT_LAUNCH_KERNEL takes any pointer for a tensor, and a pointer to a struct that the kernel takes by value.
template <class T>
auto fromHost(T argument) {
    if constexpr (std::is_pointer_v<T>) {
        return Tensor{"sources", const_cast<void*>(static_cast<const void*>(argument))};
    } else {
        return argument;
    }
}

// An element of an array, which is a field of a tiling struct.
template <size_t index, class T, size_t length>
T& element(T (&array)[length]) {
    static_assert(index < length, "the config has more values than this array of the tiling struct holds");
    return array[index];
}

}  // namespace npusim
