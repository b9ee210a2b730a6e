// A kernel's printf, dumps and assertions. They write to the program's standard output.
#pragma once

#include <assert.h>

#include "npusim/flags.h"

// It takes over only where an argument needs converting.
template <class... Values, class = std::enable_if_t<((std::is_same_v<Values, half> || std::is_class_v<Values>) || ...)>>
int printf(const char* format, Values... values) {
    return std::printf(format, npusim::printable(values)...);
}

namespace npusim {

// `word(n)` gives the n-th 8 bytes of the tensor. As on the chip, a dump first waits for all pipes.
template <class T, class Word>
void dump(const char* memory, uint32_t label, uint32_t count, uint32_t rowLength, Word word) {
    constexpr uint32_t BITS = AscendC::SizeOfBits<T>::value, PER_WORD = 64 / BITS;
    pipe_barrier(PIPE_ALL);
    // Other cores may print while this one waits for a word, so the text is written at the end.
    uint64_t* const words = new uint64_t[count / PER_WORD + 1];
    for (uint32_t n = 0; n * PER_WORD < count; ++n) words[n] = word(n, min(PER_WORD, count - n * PER_WORD));
    std::printf("DumpTensor %u: block %d, %s, %u of %s", label, int(AscendC::GetBlockIdx()), memory, count,
                TYPE_NAME<T>);
    for (uint32_t i = 0; i < count; ++i) {
        const auto value = printable(fromBits<T>(words[i / PER_WORD] >> i % PER_WORD * BITS));
        std::printf("%s", i % rowLength ? " " : "\n");
        if constexpr (std::is_floating_point_v<decltype(value)>) {
            std::printf("%g", double(value));
        } else {
            std::printf(std::is_signed_v<decltype(value)> ? "%lld" : "%llu", static_cast<long long>(value));
        }
    }
    std::printf("\n");
    delete[] words;
}

inline uint32_t rowLengthOf(const AscendC::ShapeInfo& shape) {
    return shape.shapeDim ? max(shape.shape[shape.shapeDim - 1], 1U) : 16;
}

}  // namespace npusim

namespace AscendC {

using ::printf;

template <class T>
void DumpTensor(const LocalTensor<T>& tensor, uint32_t label, uint32_t count, const ShapeInfo& shape = {}) {
    if ((GetPhyType(TPosition(tensor.GetPosition())) == Hardware::UB) == npusim::CUBE_BUILD) return;
    if (npusim::CUBE_BUILD) {
        std::printf("DumpTensor %u: npusim prints only tensors in UB and GM\n", label);
        return;
    }
    npusim::dump<T>("UB", label, count, npusim::rowLengthOf(shape),
                    [&](uint32_t n, uint32_t) { return tensor.template ReinterpretCast<uint64_t>().GetValue(n); });
}

template <class T>
void DumpTensor(const GlobalTensor<T>& tensor, uint32_t label, uint32_t count, const ShapeInfo& shape = {}) {
    npusim::dump<T>("GM", label, count, npusim::rowLengthOf(shape), [&](uint32_t n, uint32_t elements) {
        uint64_t word = 0;
        __builtin_memcpy(&word, reinterpret_cast<const uint64_t*>(tensor.GetPhyAddr()) + n,
                         npusim::bytesOf<T>(elements));
        return word;
    });
}

template <class Tensor>
void DumpAccChkPoint(const Tensor& tensor, uint32_t label, uint32_t first, uint32_t count) {
    DumpTensor(tensor[first], label, count);
}

inline void PrintTimeStamp(uint32_t label) {
    const long long cycle = npusim::ask("system_cycle", {});
    std::printf("PrintTimeStamp %u: block %d, system cycle %lld\n", label, int(GetBlockIdx()), cycle);
}

// The whole run is measured.
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}

inline void Trap() { npusim::fail("crash", "the kernel calls Trap"); }

}  // namespace AscendC

inline void trap() { AscendC::Trap(); }

#define PRINTF printf
#define ascendc_assert(...) npusim_assert(#__VA_ARGS__, __VA_ARGS__)
// These are on only in the vendor's CPU mode, so a kernel that runs on the chip may break them.
#define ASCENDC_ASSERT(condition, ...)
#define KERNEL_LOG(...)
#ifndef ASSERT
#define ASSERT(condition)
#endif
