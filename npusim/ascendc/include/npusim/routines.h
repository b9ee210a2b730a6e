// Calls that are software on the chip: each is a short sequence of instructions.
#pragma once

#include "npusim/allocators.h"
#include "npusim/arithmetic.h"
#include "npusim/reductions.h"
#include "npusim/scalar.h"

namespace npusim {

// The bits of an index, as a reduction stores them in an element.
template <class T>
uint32_t indexAt(const AscendC::LocalTensor<T>& tensor, uint32_t place) {
    return bitsOf(tensor.GetValue(place));
}

// Folds the `count` results in `work`, repeat by repeat, into dst[0]. For a maximum or a minimum, each result is a
// value and an index. Returns which of them won, if `withIndex`.
template <AscendC::ReduceType type, class T>
uint32_t foldResults(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& work, uint32_t count,
                     bool withIndex) {
    using namespace AscendC;
    constexpr uint32_t WIDTH = type == ReduceType::SUM ? 1 : 2, PER_REPEAT = 256 / sizeof(T) / WIDTH;
    const uint32_t whole = count / PER_REPEAT, rest = count % PER_REPEAT, folded = whole + (rest > 0);
    // With an index, each round's results must survive the next. Without, they take the place of the round before.
    const LocalTensor<T> next = withIndex ? work[AlignUp(count * WIDTH, 32 / sizeof(T))] : folded > 1 ? work : dst;
    const auto fold = [&](uint32_t first, uint32_t results, uint32_t repeats) {
        SetVectorMask<T>(results * WIDTH);
        if (WIDTH == 2) SetVectorMask<T>(block->modes.maskHigh & FULL_MASK / 3, block->modes.maskLow & FULL_MASK / 3);
        PipeBarrier<PIPE_V>();
        const auto order = withIndex || folded > 1 ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE;
        ReduceRepeat<type, T, false>(next[first * WIDTH], work[first * PER_REPEAT * WIDTH], 0, repeats, 1, 1, 8, order);
    };
    if (whole) fold(0, PER_REPEAT, whole);
    if (rest) fold(whole, rest, 1);
    const uint32_t repeat = folded > 1 ? foldResults<type>(dst, next, folded, withIndex) : 0;
    if (!withIndex) return 0;
    if (folded == 1) {
        passFlag<HardEvent::V_S>();
        dst.SetValue(0, next.GetValue(0));
    }
    return repeat * PER_REPEAT + indexAt(next, 2 * repeat + 1) / 2;
}

// The mask register is set already.
template <AscendC::ReduceType type, class T>
void reduceAll(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
               const AscendC::LocalTensor<T>& work, uint32_t repeats, uint32_t srcRepStride, bool withIndex) {
    using namespace AscendC;
    if (CUBE_BUILD || !repeats) return;
    constexpr uint32_t WIDTH = type == ReduceType::SUM ? 1 : 2;
    const uint32_t step = block->modes.counterMask ? repeats : 248;  // whole blocks of results
    if (repeats == 1) {
        ReduceRepeat<type, T, false>(dst, src, 0, 1, 1, 1, 8,
                                     withIndex ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE);
    } else {
        for (uint32_t first = 0; first < repeats; first += step) {
            ReduceRepeat<type, T, false>(work[first * WIDTH], src[first * srcRepStride * 32 / sizeof(T)], 0,
                                         min(step, repeats - first), 1, 1, srcRepStride);
        }
        SetMaskNorm();
        const uint32_t repeat = foldResults<type>(dst, work, repeats, withIndex);
        if (withIndex) {
            dst.SetValue(1, fromBits<T>(repeat * srcRepStride * 32 / sizeof(T) + indexAt(work, 2 * repeat + 1)));
            passFlag<HardEvent::S_V>();
            passFlag<HardEvent::S_MTE3>();
        }
    }
    ResetMask();
}

// Waits until the flag of IBSet and IBWait has the other value.
inline void changeFlag(const AscendC::GlobalTensor<int32_t>& flags, int32_t core, int32_t id, int32_t value) {
    using namespace AscendC;
    if (CUBE_BUILD) return;
    PipeBarrier<PIPE_ALL>();
    int32_t* flag = flags.GetPhyAddr((id * GetBlockNum() * GetSubBlockNum() + core) * 8);
    while (ReadGmByPassDCache(flag) != 1 - value) {
    }
    WriteGmByPassDCache(flag, value);
}

}  // namespace npusim

namespace AscendC {

// The sum builds up in a register, which the scalar unit then stores. So this call stalls issue, and leaves `work`
// alone.
template <class T, bool setsMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t count) {
    using namespace npusim;
    if (CUBE_BUILD) return;
    Counted<setsMask> counted(count);
    issueOnVector("accumulate", {destination(dst), operand("src", src), NPUSIM_LANES(1)});
    passFlag<HardEvent::V_S>();
    passFlag<HardEvent::S_V>();
    passFlag<HardEvent::S_MTE3>();
}

template <class T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, npusim::Mask mask,
               int32_t repeats, int32_t srcRepStride) {
    mask.set();
    npusim::reduceAll<ReduceType::SUM>(dst, src, work, repeats, srcRepStride, false);
}

#define NPUSIM_EXTREME(Call, type) \
    template <class T> \
    void Call(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, int32_t count, \
              bool withIndex = false) { \
        npusim::Counted counted(count); \
        npusim::reduceAll<ReduceType::type>(dst, src, work, DivCeil(count, 256 / sizeof(T)), 8, withIndex); \
    } \
    template <class T> \
    void Call(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, npusim::Mask mask, \
              int32_t repeats, int32_t srcRepStride, bool withIndex = false) { \
        mask.set(); \
        npusim::reduceAll<ReduceType::type>(dst, src, work, repeats, srcRepStride, withIndex); \
    }

NPUSIM_EXTREME(ReduceMax, MAX)
NPUSIM_EXTREME(ReduceMin, MIN)
#undef NPUSIM_EXTREME

// The scalar unit writes one block. Adds spread it over a repeat, and that over the rest.
template <class T>
void ArithProgression(const LocalTensor<T>& dst, npusim::Given<T> first, npusim::Given<T> step, int32_t count) {
    if (npusim::CUBE_BUILD) return;
    constexpr int32_t BLOCK = 32 / sizeof(T), REPEAT = 8 * BLOCK;
    npusim::passFlag<HardEvent::V_S>();
    for (int32_t i = 0; i < min(count, BLOCK); ++i) dst.SetValue(i, first + step * T(i));
    npusim::passFlag<HardEvent::S_V>();
    for (int32_t done = BLOCK; done < count;) {
        const int32_t length = done < REPEAT ? BLOCK : REPEAT;
        Adds(dst[done], dst[done - length], step * T(length), min(length, count - done));
        PipeBarrier<PIPE_V>();
        done += length;
    }
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, npusim::Given<T> first, uint32_t count) {
    ArithProgression(dst, first, T(1), count);
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, npusim::Given<T> first, npusim::Mask mask, int64_t repeats,
                    int64_t blockStride, int64_t repeatStride) {
    constexpr int LANES = 256 / sizeof(T);
    mask.set();
    const npusim::Modes& modes = npusim::block->modes;
    const bool full = modes.maskLow == FULL_MASK && (LANES == 64 || modes.maskHigh == FULL_MASK);
    if (!full || blockStride != 1 || (repeats > 1 && repeatStride != 8))
        npusim::notSimulated("CreateVecIndex with a partial mask or with gaps");
    CreateVecIndex(dst, first, repeats * LANES);
}

// Fills GM, through the part of UB that the TPipe has not given out.
template <class T>
void InitOutput(GlobalTensor<T> dst, uint64_t count, npusim::Given<T> value = 0) {
    if (npusim::CUBE_BUILD || !count) return;
    static_assert(sizeof(T) <= 4, "InitOutput takes types of up to 32 bits");
    LocalTensor<T> spare;
    if (!PopStackBuffer<T, TPosition::LCM>(spare))
        npusim::fail("overflow", "InitOutput needs some UB that InitBuffer has not taken");
    const uint32_t step = min(count, min(spare.GetSize(), MAX_REPEAT_TIMES * 256 / sizeof(T)));
    const uint32_t word = npusim::bitsOf(value) * (0xFFFFFFFF / ((1ULL << 8 * sizeof(T)) - 1));
    Duplicate(spare.template ReinterpretCast<uint32_t>(), word, DivCeil(step * sizeof(T), 4));
    npusim::passFlag<HardEvent::V_MTE3>();
    for (uint64_t done = 0; done < count; done += step) {
        DataCopyPad(dst[done], spare, DataCopyExtParams(1, min(step, count - done) * sizeof(T), 0, 0, 0));
    }
    npusim::passFlag<HardEvent::MTE3_V>();
}

template <class T>
void InitGlobalMemory(GlobalTensor<T> dst, uint64_t count, npusim::Given<T> value) {
    InitOutput(dst, count, value);
}

template <class T>
void Fill(GlobalTensor<T> dst, uint64_t count, npusim::Given<T> value) {
    InitOutput(dst, count, value);
}

// A barrier in software. Each core counts its calls in its own block of `counters`, and polls those of the others.
template <bool vectorOnly = true>
void SyncAll(const GlobalTensor<int32_t>& counters, const LocalTensor<int32_t>&, int32_t cores = 0) {
    if (npusim::CUBE_BUILD) return;
    constexpr int PITCH = 8;
    PipeBarrier<PIPE_ALL>();
    int32_t* own = counters.GetPhyAddr(GetBlockIdx() * PITCH);
    const int32_t calls = ReadGmByPassDCache(own) + 1;
    if (calls <= 0) npusim::fail("uninitialized", "SyncAll needs a workspace in GM that starts as zeros");
    WriteGmByPassDCache(own, calls);
    for (int core = 0; core < (cores ? cores : GetBlockNum() * GetSubBlockNum()); ++core) {
        while (ReadGmByPassDCache(counters.GetPhyAddr(core * PITCH)) < calls) {
        }
    }
}

// A flag in software, from core `block` to one other core. It is a word of `flags`, which starts as zeros.
template <bool vectorOnly = true>
void IBSet(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>&, int32_t block, int32_t id) {
    npusim::changeFlag(flags, block, id, 1);
}

template <bool vectorOnly = true>
void IBWait(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>&, int32_t block, int32_t id) {
    npusim::changeFlag(flags, block, id, 0);
}

}  // namespace AscendC
