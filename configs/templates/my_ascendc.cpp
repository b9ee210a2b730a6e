// y = max(scale * x, 0). The kernel is ordinary Ascend C, and main launches it and checks its result.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
#include "kernel_operator.h"

using namespace AscendC;

#ifndef TILE
#define TILE 4096  // elements
#endif

class ScaledRelu {
public:
    __aicore__ ScaledRelu(GM_ADDR x, GM_ADDR y, uint32_t first) {
        xGm.SetGlobalBuffer((__gm__ float*)x + first);
        yGm.SetGlobalBuffer((__gm__ float*)y + first);
        // With two buffers in each queue, one tile is moved while another is computed.
        pipe.InitBuffer(inQueue, 2, TILE * sizeof(float));
        pipe.InitBuffer(outQueue, 2, TILE * sizeof(float));
    }

    __aicore__ void CopyIn(uint32_t at, uint32_t count) {
        LocalTensor<float> x = inQueue.AllocTensor<float>();
        DataCopy(x, xGm[at], count);
        inQueue.EnQue(x);
    }

    __aicore__ void Compute(float scale, uint32_t count) {
        LocalTensor<float> x = inQueue.DeQue<float>();
        LocalTensor<float> y = outQueue.AllocTensor<float>();
        Muls(y, x, scale, count);
        PipeBarrier<PIPE_V>();
        Relu(y, y, count);
        outQueue.EnQue(y);
        inQueue.FreeTensor(x);
    }

    __aicore__ void CopyOut(uint32_t at, uint32_t count) {
        LocalTensor<float> y = outQueue.DeQue<float>();
        DataCopy(yGm[at], y, count);
        outQueue.FreeTensor(y);
    }

private:
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inQueue;
    TQue<TPosition::VECOUT, 1> outQueue;
    GlobalTensor<float> xGm, yGm;
};

// `length` is each block's share. It must be a multiple of 8, since DataCopy moves whole blocks of 32 bytes.
extern "C" __global__ __aicore__ void scaled_relu(GM_ADDR x, GM_ADDR y, float scale, uint32_t length) {
    ScaledRelu kernel(x, y, GetBlockIdx() * length);
    for (uint32_t at = 0; at < length; at += TILE) {
        const uint32_t count = length - at < TILE ? length - at : TILE;
        kernel.CopyIn(at, count);
        kernel.Compute(scale, count);
        kernel.CopyOut(at, count);
    }
}

int main(int argc, char** argv) {
    const uint32_t blocks = argc > 1 ? atoi(argv[1]) : 8, length = argc > 2 ? atoi(argv[2]) : 65536;
    std::vector<float> xHost(size_t(blocks) * length), yHost(xHost.size());
    for (float& value : xHost) value = rand() % 2001 - 1000;

    const size_t bytes = xHost.size() * sizeof(float);
    uint8_t *x, *y;
    aclrtMalloc((void**)&x, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMalloc((void**)&y, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(x, bytes, xHost.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
    scaled_relu<<<blocks, nullptr, nullptr>>>(x, y, 0.5f, length);
    aclrtSynchronizeStream(nullptr);
    aclrtMemcpy(yHost.data(), bytes, y, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
    aclrtFree(x);
    aclrtFree(y);

    size_t wrong = 0;
    for (size_t i = 0; i < xHost.size(); ++i) wrong += yHost[i] != (xHost[i] > 0 ? 0.5f * xHost[i] : 0);
    printf("%zu of %zu elements are wrong\n", wrong, xHost.size());
    return wrong ? 1 : 0;
}
