// z = x + y, with queues. Its arguments are the number of blocks, and the elements in each.
#include "host.h"
#include "kernel_operator.h"

using namespace AscendC;

#ifndef TILE
#define TILE 4096  // elements
#endif
#ifndef BUFFERS
#define BUFFERS 2  // with two, a tile is loaded while the one before is added
#endif

class Adder {
public:
    __aicore__ Adder(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint32_t first) {
        xGm.SetGlobalBuffer((__gm__ half*)x + first);
        yGm.SetGlobalBuffer((__gm__ half*)y + first);
        zGm.SetGlobalBuffer((__gm__ half*)z + first);
        pipe.InitBuffer(xQueue, BUFFERS, TILE * sizeof(half));
        pipe.InitBuffer(yQueue, BUFFERS, TILE * sizeof(half));
        pipe.InitBuffer(zQueue, BUFFERS, TILE * sizeof(half));
    }

    __aicore__ void CopyIn(uint32_t at, uint32_t count) {
        LocalTensor<half> x = xQueue.AllocTensor<half>();
        LocalTensor<half> y = yQueue.AllocTensor<half>();
        DataCopy(x, xGm[at], count);
        DataCopy(y, yGm[at], count);
        xQueue.EnQue(x);
        yQueue.EnQue(y);
    }

    __aicore__ void Compute(uint32_t count) {
        LocalTensor<half> x = xQueue.DeQue<half>();
        LocalTensor<half> y = yQueue.DeQue<half>();
        LocalTensor<half> z = zQueue.AllocTensor<half>();
#ifdef BUG
        zQueue.EnQue(z);  // too early: the copy to GM may start before the sum is there
#endif
        Add(z, x, y, count);
#ifndef BUG
        zQueue.EnQue(z);
#endif
        xQueue.FreeTensor(x);
        yQueue.FreeTensor(y);
    }

    __aicore__ void CopyOut(uint32_t at, uint32_t count) {
        LocalTensor<half> z = zQueue.DeQue<half>();
        DataCopy(zGm[at], z, count);
        zQueue.FreeTensor(z);
    }

private:
    TPipe pipe;
    TQue<TPosition::VECIN, BUFFERS> xQueue, yQueue;
    TQue<TPosition::VECOUT, BUFFERS> zQueue;
    GlobalTensor<half> xGm, yGm, zGm;
};

// `length` is each block's share. It must be a multiple of 16, since DataCopy moves whole blocks of 32 bytes.
extern "C" __global__ __aicore__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint32_t length) {
    Adder adder(x, y, z, GetBlockIdx() * length);
    for (uint32_t at = 0; at < length; at += TILE) {
        const uint32_t count = length - at < TILE ? length - at : TILE;
        adder.CopyIn(at, count);
        adder.Compute(count);
        adder.CopyOut(at, count);
    }
}

int main(int argc, char** argv) {
    const uint32_t blocks = argc > 1 ? atoi(argv[1]) : 8, length = argc > 2 ? atoi(argv[2]) : 32768;
    const std::vector<half> xHost = RandomValues(blocks * length), yHost = RandomValues(blocks * length);
    uint8_t* x = Upload(xHost);
    uint8_t* y = Upload(yHost);
    uint8_t* z = Allocate(xHost.size() * sizeof(half));

    add<<<blocks, nullptr, nullptr>>>(x, y, z, length);
    aclrtSynchronizeStream(nullptr);

    Check check;
    const std::vector<half> zHost = Download(z, xHost.size());
    for (size_t i = 0; i < zHost.size(); ++i) check.Add(zHost[i], double(xHost[i]) + double(yHost[i]));
    return check.ExitStatus();
}
