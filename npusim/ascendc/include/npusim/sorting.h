// Sorting. It works on records of 8 bytes: a score, and an index.
#pragma once

#include "npusim/flags.h"
#include "npusim/moves.h"
#include "npusim/selection.h"

namespace AscendC {

constexpr int MRG_SORT_ELEMENT_LEN = 4;

template <class T>
struct MrgSortSrcList {
    MrgSortSrcList() = default;
    MrgSortSrcList(const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c, const LocalTensor<T>& d)
        : src1(a), src2(b), src3(c), src4(d) {}

    LocalTensor<T> src1, src2, src3, src4;
};

struct MrgSort4Info {
    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t lengths[4], bool suspend, uint16_t lists, int64_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(suspend),
          validBit(lists),
          repeatTimes(repeats) {}

    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    npusim::U8 repeatTimes{1};
};

template <class T>
constexpr uint32_t GetSortLen(uint32_t records) {
    return records * 8 / sizeof(T);
}

template <class T>
constexpr uint32_t GetSortOffset(uint32_t records) {
    return GetSortLen<T>(records);
}

template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
            int64_t repeats) {
    using namespace npusim;
    issueOnVector("sort32", {destination(dst), operand("scores", scores), operand("indices", indices),
                             integer("repeats", repeats, 8)});
}

template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const MrgSort4Info& info) {
    using namespace npusim;
    if constexpr (!CUBE_BUILD) {
        usesVector();
        const uint16_t* lengths = info.elementLengths;
        const auto isUsed = [&](int list) { return info.validBit >> list & 1 && lengths[list]; };
        const Fields fields = {destination(dst),
                               isUsed(0) ? operand("src1", lists.src1) : Field{},
                               isUsed(1) ? operand("src2", lists.src2) : Field{},
                               isUsed(2) ? operand("src3", lists.src3) : Field{},
                               isUsed(3) ? operand("src4", lists.src4) : Field{},
                               integer("length1", lengths[0]),
                               integer("length2", lengths[1]),
                               integer("length3", lengths[2]),
                               integer("length4", lengths[3]),
                               integer("suspend", info.ifExhaustedSuspension),
                               integer("valid_bit", info.validBit),
                               integer("repeats", info.repeatTimes)};
        if (info.ifExhaustedSuspension) {
            uint64_t counts = ask("mrg_sort", fields);  // of the lists that are used
            block->modes.mergedCounts = 0;
            for (int list = 0; list < 4; ++list) {
                if (!isUsed(list)) continue;
                block->modes.mergedCounts |= (counts & 0xFFFF) << 16 * list;
                counts >>= 16;
            }
        } else {
            issue("mrg_sort", fields);
        }
    }
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
    const uint64_t counts = npusim::block->modes.mergedCounts;
    first = counts;
    second = counts >> 16;
    third = counts >> 32;
    fourth = counts >> 48;
}

template <class T, bool suspend = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const uint16_t lengths[4], uint32_t taken[4],
             uint16_t validBit, int32_t repeats) {
    MrgSort(dst, lists, MrgSort4Info(lengths, suspend, validBit, repeats));
    for (int i = 0; suspend && i < 4; ++i) taken[i] = uint16_t(npusim::block->modes.mergedCounts >> 16 * i);
}

// On this architecture, scores need no packing.
template <class T>
void Concat(LocalTensor<T>& packed, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t) {
    packed = src;
}

// Sorts each 32 scores. A full sort then merges four lists at a time, back and forth between dst and tmp.
template <class T, bool full>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
          const LocalTensor<T>& tmp, int32_t repeats) {
    Sort32(dst, scores, indices, repeats);
    if (!full) return;
    const int32_t records = 32 * repeats;
    LocalTensor<T> from = dst, to = tmp;
    const auto at = [](const LocalTensor<T>& list, int32_t record) { return list[GetSortOffset<T>(record)]; };
    for (int32_t length = 32; length < records; length *= 4, std::swap(from, to)) {
        PipeBarrier<PIPE_V>();
        const auto merge = [&](int32_t first, int32_t count, int32_t times) {
            uint16_t lengths[4];
            for (int i = 0; i < 4; ++i) lengths[i] = max(0, min(length, count - i * length));
            const MrgSortSrcList<T> lists(at(from, first), at(from, first + length), at(from, first + 2 * length),
                                          at(from, first + 3 * length));
            MrgSort(at(to, first), lists,
                    MrgSort4Info(lengths, false, (1 << (count + length - 1) / length) - 1, times));
        };
        const int32_t rest = records % (4 * length), whole = records - rest;
        if (whole) merge(0, 4 * length, whole / (4 * length));
        if (rest > length) {
            merge(whole, rest, 1);
        } else if (rest) {
            DataCopy(at(to, whole), at(from, whole), GetSortLen<T>(rest));
        }
    }
    if (from.GetPhyAddr() != dst.GetPhyAddr()) {
        PipeBarrier<PIPE_V>();
        DataCopy(dst, from, GetSortLen<T>(records));
    }
}

template <class T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& sorted,
             int32_t repeats) {
    uint64_t kept;
    GatherMask(scores, sorted, sizeof(T) == 4 ? 1 : 3, false, 0, {1, repeats, 8, 0}, kept);
    PipeBarrier<PIPE_V>();
    GatherMask(indices, sorted.template ReinterpretCast<uint32_t>(), 2, false, 0, {1, repeats, 8, 0}, kept);
}

}  // namespace AscendC
