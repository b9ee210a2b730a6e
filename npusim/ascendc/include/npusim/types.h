// Constants, enumerations and type traits.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstring>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

#include "npusim/language.h"

namespace AscendC {

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
constexpr uint64_t MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {0, 0}, FULL_MASK = ~0ULL;
constexpr int32_t BLOCK_CUBE = 16, CUBE_MAX_SIZE = 256, DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1;
constexpr int32_t DEFAULT_C0_SIZE = 32, DEFAULT_BLOCK_SIZE = 256, BYTE_PER_FRACTAL_SIZE = 512;
constexpr uint16_t ONE_BLK_SIZE = 32, ONE_BLOCK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4, MAX_REPEAT_TIMES = 255;
constexpr uint8_t ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2, ONE_BYTE_BIT_SIZE = 8, NCHW_CONV_ADDR_LIST_SIZE = 16;
constexpr int32_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr int32_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
constexpr uint32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8, ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64;
constexpr uint32_t TOTAL_UB_SIZE = 192 * 1024, TOTAL_VEC_LOCAL_SIZE = 184 * 1024, TOTAL_L1_SIZE = 512 * 1024 - 128;
constexpr uint32_t TOTAL_L0A_SIZE = 64 * 1024, TOTAL_L0B_SIZE = 64 * 1024, TOTAL_L0C_SIZE = 128 * 1024;

constexpr uint32_t F32_INF = 0x7F800000, F32_NEG_INF = 0xFF800000;

enum class TPosition : uint8_t {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    C2PIPE2GM,
    MAX,
    LCM = VECCALC
};
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };

enum class RoundMode : uint8_t { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };
enum class MaskMode : uint8_t { NORMAL, COUNTER };
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class ReduceOrder : uint8_t { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
enum class ReduceType : uint8_t { SUM, MAX, MIN };
enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT };
enum class CacheRwMode : uint8_t { READ = 1, WRITE, RW };
enum class SaturationMode : uint8_t { FLOAT, CAST };
enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };

// Two of these share a byte, the first in the low half.
struct int4b_t {
    using Plain = int;
    int8_t storage;

    int4b_t() = default;
    constexpr int4b_t(int value) : storage(value & 15) {}
    constexpr operator int() const { return (storage ^ 8) - 8; }
};

template <class T>
struct SizeOfBits : std::integral_constant<uint32_t, std::is_same_v<T, int4b_t> ? 4 : 8 * sizeof(T)> {};
template <class A, class B>
struct IsSameType : std::is_same<A, B> {};
template <bool condition, class A, class B>
struct Conditional : std::conditional<condition, A, B> {};
template <class T>
using PrimT = T;

template <class T, class... Allowed>
constexpr bool SupportType() {
    return (std::is_same_v<T, Allowed> || ...);
}

constexpr Hardware GetPhyType(TPosition position) {
    constexpr Hardware memories[] = {Hardware::GM, Hardware::L1,   Hardware::L0A,    Hardware::L1, Hardware::L0B,
                                     Hardware::L1, Hardware::BIAS, Hardware::L0C,    Hardware::GM, Hardware::UB,
                                     Hardware::UB, Hardware::UB,   Hardware::FIXBUF, Hardware::MAX};
    return memories[int(position)];
}

namespace Std {
using ::max, ::min, std::abs, std::sqrt;
using std::bool_constant, std::conditional, std::conditional_t, std::enable_if, std::enable_if_t, std::false_type;
using std::get, std::make_tuple, std::tuple, std::tuple_element, std::tuple_size, std::forward, std::move;
using std::integral_constant, std::is_base_of, std::is_base_of_v, std::is_convertible, std::is_convertible_v;
using std::is_floating_point, std::is_floating_point_v, std::is_integral, std::is_integral_v;
using std::is_same, std::is_same_v, std::remove_cv_t, std::remove_reference_t, std::true_type;
template <class T, class... Allowed>
constexpr bool is_one_of_v = SupportType<T, Allowed...>();
}  // namespace Std

}  // namespace AscendC

using AscendC::int4b_t;
using std::abs;  // C's own would cut a float to an integer

constexpr int32_t g_coreType = npusim::CUBE_BUILD ? AscendC::AIC : AscendC::AIV;
#define ASCEND_IS_AIC constexpr(g_coreType == AscendC::AIC)
#define ASCEND_IS_AIV constexpr(g_coreType == AscendC::AIV)
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif
