// c = a b in fp16, with double buffering. Its arguments are m, n and k, which are multiples of 128.
#include "host.h"
#include "tile_product.h"
#include "tiling/platform/platform_ascendc.h"

extern "C" __global__ __aicore__ void matmul(GM_ADDR a, GM_ADDR b, GM_ADDR c, uint32_t m, uint32_t n, uint32_t k) {
    TPipe pipe;
    TileProduct product(pipe);
    const Matrix<half> left(a, k), right(b, n), result(c, n);
    for (uint32_t tile = GetBlockIdx(); tile < m / SIDE * (n / SIDE); tile += GetBlockNum()) {
        const uint32_t row = tile / (n / SIDE) * SIDE, column = tile % (n / SIDE) * SIDE;
        product.Run(result.From(row, column), left.From(row, 0), right.From(0, column), k, false);
    }
}

int main(int argc, char** argv) {
    const uint32_t m = argc > 1 ? atoi(argv[1]) : 512, n = argc > 2 ? atoi(argv[2]) : m,
                   k = argc > 3 ? atoi(argv[3]) : m;
    const std::vector<half> aHost = RandomValues(m * k), bHost = RandomValues(k * n);
    uint8_t* a = Upload(aHost);
    uint8_t* b = Upload(bHost);
    uint8_t* c = Allocate(m * n * sizeof(half));

    const uint32_t cores = platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreNumAic();
    matmul<<<cores, nullptr, nullptr>>>(a, b, c, m, n, k);
    aclrtSynchronizeStream(nullptr);

    Check check;
    const std::vector<half> cHost = Download(c, m * n);
    for (size_t at = 0; at < cHost.size(); at += 997) {  // a sample, which has elements of every tile
        double wanted = 0;
        for (size_t i = 0; i < k; ++i) wanted += double(aHost[at / n * k + i]) * double(bHost[i * n + at % n]);
        check.Add(cHost[at], wanted);
    }
    return check.ExitStatus();
}
