// The scalar unit: its data cache, its modes, conversions and bit counts.
#pragma once

#include "npusim/masks.h"
#include "npusim/moves.h"

namespace AscendC {

enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };

template <class T, CacheLine lines, DcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& line) {
    if constexpr (lines == CacheLine::ENTIRE_DATA_CACHE) {
        npusim::issue("clean_cache", {});
    } else {
        npusim::issue("clean_cache", {npusim::operand("line", line)});
    }
    npusim::acquire(true);
}

// The scalar unit's accesses to UB pass its data cache by.
template <class T, CacheLine, DcciDst = DcciDst::CACHELINE_UB>
void DataCacheCleanAndInvalid(const LocalTensor<T>&) {}

template <class T>
T ReadGmByPassDCache(T* address) {
    return npusim::load(GlobalTensor<T>{address}, true);
}

template <class T>
void WriteGmByPassDCache(T* address, npusim::Given<T> value) {
    npusim::store(GlobalTensor<T>{address}, value, true);
}

// The scalar unit's accesses complete in order here, and instructions and tables are never fetched late.
template <MemDsbT>
void DataSyncBarrier() {}
inline void ICachePreLoad(int64_t) {}
inline int64_t GetICachePreloadStatus() { return 0; }
template <class T>
void DataCachePreload(const GlobalTensor<T>&, int64_t) {}

inline void InitSocState() {
    SetMaskNorm();
    ResetMask();
    SetAtomicNone();
}

template <SaturationMode mode>
bool GetSaturationFlag() {
    return mode == SaturationMode::CAST ? npusim::block->modes.castSaturates : npusim::chipConstant("saturate");
}

template <SaturationMode mode>
void SetSaturationFlag(bool on) {
    if (mode == SaturationMode::CAST) npusim::block->modes.castSaturates = on;
    if (GetSaturationFlag<mode>() == on) return;
    npusim::fail("unsupported",
                 on ? "the saturation of floats is one setting for a whole run: set hardware.saturate=true"
                    : "the saturation of floats is one setting for a whole run: set hardware.saturate=false");
}

inline void GetArchVersion(uint32_t& version) { version = 220; }
constexpr uint32_t GetUBSizeInBytes() { return TOTAL_UB_SIZE; }
inline int64_t GetSystemCycle() { return npusim::ask("system_cycle", {}); }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }

template <class T>
float ToFloat(T value) {
    return float(value);
}
inline bfloat16_t ToBfloat16(float value) { return value; }

template <class From, class To, RoundMode mode>
To ScalarCast(From value) {
    if constexpr (std::is_integral_v<To>) {
        const double x = value;
        const double whole = mode == RoundMode::CAST_FLOOR   ? std::floor(x)
                             : mode == RoundMode::CAST_CEIL  ? std::ceil(x)
                             : mode == RoundMode::CAST_ROUND ? std::round(x)
                             : mode == RoundMode::CAST_TRUNC ? std::trunc(x)
                                                             : std::nearbyint(x);
        return x != x ? 0
                      : To(max(double(std::numeric_limits<To>::min()),
                               min(whole, double(std::numeric_limits<To>::max()))));
    } else if constexpr (mode == RoundMode::CAST_ODD) {
        const To nearest = value;
        if (From(nearest) == value || value != value) return nearest;
        return npusim::fromBits<To>((npusim::bitsOf(nearest) - (std::fabs(float(nearest)) > std::fabs(value))) | 1);
    } else {
        return To(value);
    }
}

template <class From, class To, RoundMode mode>
To Cast(From value) {
    return ScalarCast<From, To, mode>(value);
}
inline float Cast(bfloat16_t value) { return value; }
inline bfloat16_t Cast(float value) { return value; }

template <int bit>
int64_t GetSFFValue(uint64_t word) {
    return __builtin_ffsll(bit ? word : ~word) - 1;
}

template <int bit>
int64_t GetBitCount(uint64_t word) {
    return __builtin_popcountll(bit ? word : ~word);
}

inline int64_t CountLeadingZero(uint64_t word) { return word ? __builtin_clzll(word) : 64; }
inline int64_t CountBitsCntSameAsSignBit(int64_t word) {
    return word == 0 || word == -1 ? -1 : __builtin_clrsbll(word);
}

template <int bit>
int64_t ScalarGetSFFValue(uint64_t word) {
    return GetSFFValue<bit>(word);
}

template <int bit>
int64_t ScalarGetCountOfValue(uint64_t word) {
    return GetBitCount<bit>(word);
}

inline int64_t ScalarCountLeadingZero(uint64_t word) { return CountLeadingZero(word); }

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }

template <class A, class B>
constexpr auto Ceil(A a, B b) -> decltype(a / b) {
    return b ? (a + b - 1) / b : 0;
}

}  // namespace AscendC

inline int64_t clz(uint64_t word) { return AscendC::CountLeadingZero(word); }
inline void icache_preload(int64_t) {}
inline int64_t sff0(uint64_t word) { return AscendC::GetSFFValue<0>(word); }
inline int64_t sff1(uint64_t word) { return AscendC::GetSFFValue<1>(word); }
inline int64_t bcnt0(uint64_t word) { return AscendC::GetBitCount<0>(word); }
inline int64_t bcnt1(uint64_t word) { return AscendC::GetBitCount<1>(word); }
inline uint64_t sbitset0(uint64_t word, int bit) { return word & ~(1ULL << bit); }
inline uint64_t sbitset1(uint64_t word, int bit) { return word | 1ULL << bit; }
inline int64_t get_sys_cnt() { return AscendC::GetSystemCycle(); }

#define PRELOAD(lines) icache_preload(lines)
