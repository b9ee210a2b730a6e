// A stand-in for the host tiling of CATLASS's FlashAttention example.
#pragma once

#include <cmath>

#include "kernel_common.hpp"

namespace FAInferTiling {

constexpr uint32_t WORKSPACE_BLOCK_SIZE_DB = 128 * 1024, NUM3 = 3;

enum class MaskType { NONE, CAUSAL };

struct FAInfo {
    uint32_t numTokens, numHeads, embeddingSize, numBlocks, blockSize, kvHeads, batch;
    MaskType maskType;
    int64_t *qSeqlenList, *kvSeqlenList;
};

inline void GetFATilingParam(const FAInfo& info, uint32_t, FATilingData& tiling) {
    tiling = {info.batch, info.numHeads, info.kvHeads, info.embeddingSize, info.blockSize, info.numBlocks / info.batch};
    tiling.maskType = uint32_t(info.maskType);
    tiling.scaleValue = 1 / std::sqrt(double(info.embeddingSize));
    const uint32_t group = info.numHeads / info.kvHeads;
    for (uint32_t sequence = 0; sequence < info.batch; ++sequence) {
        const uint32_t tokens = info.qSeqlenList[sequence];
        const uint32_t headTasks = AscendC::DivCeil(group, GetQNBlockTile(tokens, group)) * info.kvHeads;
        tiling.totalTaskNum += headTasks * AscendC::DivCeil(tokens, TASK_ROWS);
        if (sequence == 0) tiling.firstBatchTaskNum = tiling.totalTaskNum;
    }
}

}  // namespace FAInferTiling
