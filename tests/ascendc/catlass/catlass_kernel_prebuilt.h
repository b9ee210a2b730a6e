// A stand-in: what the host function of CATLASS's FlashAttention example takes.
#pragma once

#include <cstdint>
#include <vector>

#include "acl/acl.h"

namespace CatlassKernel {

struct FlashAttentionParams {
    int32_t batch, qSeqlen, kvSeqlen, numHeads, kvHeads, embeddingSize = 128, blockSize = 128, maskType, qNtokens;
    aclDataType dataType;
    std::vector<uint8_t*> inputAddr, outputAddr;
};

void FlashAttentionInfer(uint32_t blockNum, aclrtStream stream, const FlashAttentionParams& params);

}  // namespace CatlassKernel
