// Launches CATLASS's FlashAttention example: FOLDER fp16|bf16 CAUSAL HEADS KV_HEADS Q_LEN KV_LEN [Q_LEN KV_LEN ...]
//
// FOLDER has block_table.bin. If it has q.bin, k.bin and v.bin too, o.bin is written there.
#include <algorithm>
#include <fstream>
#include <string>

#include "catlass_kernel_prebuilt.h"
#include "common/workspace_alloc.h"
#include "tiling/platform/platform_ascendc.h"

template <class T>
uint8_t* upload(const std::vector<T>& values) {
    uint8_t* device = g_catlassWorkspaceAlloc(values.size() * sizeof(T));
    aclrtMemcpy(device, values.size() * sizeof(T), values.data(), values.size() * sizeof(T), ACL_MEMCPY_HOST_TO_DEVICE);
    return device;
}

uint8_t* fromFile(const std::string& path, size_t bytes) {
    std::ifstream file(path, std::ios::binary);
    if (!file) return g_catlassWorkspaceAlloc(bytes);
    std::vector<char> content(bytes);
    file.read(content.data(), bytes);
    return upload(content);
}

int main(int argc, char** argv) {
    const std::string folder = argv[1];
    CatlassKernel::FlashAttentionParams params = {};
    params.dataType = argv[2] == std::string("bf16") ? ACL_BF16 : ACL_FLOAT16;
    params.maskType = atoi(argv[3]);
    params.numHeads = atoi(argv[4]);
    params.kvHeads = atoi(argv[5]);
    std::vector<int64_t> qLengths, kvLengths;
    for (int i = 6; i < argc; i += 2, ++params.batch) {
        params.qNtokens += qLengths.emplace_back(atoi(argv[i]));
        params.kvSeqlen = std::max<int64_t>(params.kvSeqlen, kvLengths.emplace_back(atoi(argv[i + 1])));
    }
    std::vector<uint16_t> hidden(1024 * 1024);
    for (size_t i = 0; i < hidden.size(); ++i)
        hidden[i] = i % 1024 <= i / 1024 ? 0 : params.dataType == ACL_BF16 ? 0x3F80 : 0x3C00;

    const size_t pages = params.batch * ((params.kvSeqlen + 127) / 128), rowBytes = 128 * 2;
    const size_t qBytes = params.qNtokens * params.numHeads * rowBytes,
                 kvBytes = pages * 128 * params.kvHeads * rowBytes;
    uint8_t* qLens = upload(qLengths);
    uint8_t* kvLens = upload(kvLengths);
    uint8_t* q = fromFile(folder + "/q.bin", qBytes);
    uint8_t* k = fromFile(folder + "/k.bin", kvBytes);
    uint8_t* v = fromFile(folder + "/v.bin", kvBytes);
    uint8_t* mask = upload(hidden);
    uint8_t* table = fromFile(folder + "/block_table.bin", pages * sizeof(int32_t));
    uint8_t* o = g_catlassWorkspaceAlloc(qBytes);
    params.inputAddr = {qLens, kvLens, q, k, v, mask, table};
    params.outputAddr = {o};
    CatlassKernel::FlashAttentionInfer(platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreNumAic(),
                                       nullptr, params);

    if (std::ifstream(folder + "/q.bin")) {
        std::vector<char> result(qBytes);
        aclrtMemcpy(result.data(), qBytes, o, qBytes, ACL_MEMCPY_DEVICE_TO_HOST);
        std::ofstream(folder + "/o.bin", std::ios::binary).write(result.data(), qBytes);
    }
}
