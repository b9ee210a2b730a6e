// A loop in which no instruction is the same as an earlier one. Its argument is the number of instructions.
#include <cstdlib>

#include "kernel_operator.h"

using namespace AscendC;

__global__ __aicore__ void scale(int count) {
    const LocalTensor<float> x(TPosition::VECCALC, 0, 256);
    for (int i = 0; i < count; ++i) {
        Muls(x, x, 1 + i * 1e-6f, 256);
        PipeBarrier<PIPE_V>();
    }
}

int main(int, char** argv) { scale<<<1, nullptr, nullptr>>>(atoi(argv[1])); }
