// A stand-in for the parameters of CATLASS's FlashAttention example. Its task split is that of
// kernels/attention/catlass.
#pragma once

#include <algorithm>

#include "kernel_operator.h"

constexpr uint32_t QK_READY_ID = 1, SOFTMAX_READY_ID = 2, PV_READY_ID = 3, BLOCK_SIZE = 16, TASK_ROWS = 128;

template <class T>
T Min(T a, T b) {
    return std::min(a, b);
}

template <class A, class B>
A AlignUp(A value, B multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

inline uint32_t GetQSBlockTile(int64_t) { return TASK_ROWS; }
inline uint32_t GetQNBlockTile(uint32_t tokens, uint32_t groupHeads) {
    return std::clamp(tokens ? TASK_ROWS / tokens / 2 * 2 : 1, 1u, groupHeads);
}

struct FATilingData {
    uint32_t batch, numHeads, kvHeads, embeddingSize, blockSize, maxNumBlocksPerBatch, firstBatchTaskNum, totalTaskNum,
        maskType;
    uint64_t mm1OutSize, smOnlineOutSize, mm2OutSize;
    float scaleValue;
};

struct FAIKernelParams {
    uint8_t *q, *k, *v, *mask, *blockTables, *actualQseqlen, *actualKvseqlen, *o, *s, *p, *oTemp, *oUpdate, *tiling;
};
