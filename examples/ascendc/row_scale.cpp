// y = x / sum(x) for each row, as an operator of the framework: it has no main, and it gets its sizes as tiling data.
#include "kernel_operator.h"

using namespace AscendC;

struct RowScaleTiling {
    uint32_t rows;
    uint32_t columns;  // a multiple of 8
};

extern "C" __global__ __aicore__ void row_scale(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(sizes, tiling);
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    yGm.SetGlobalBuffer((__gm__ float*)y);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> rowIn;
    TQue<TPosition::VECOUT, 1> rowOut;
    pipe.InitBuffer(rowIn, 2, sizes.columns * sizeof(float));
    pipe.InitBuffer(rowOut, 2, sizes.columns * sizeof(float));

    for (uint32_t row = GetBlockIdx(); row < sizes.rows; row += GetBlockNum()) {
        LocalTensor<float> in = rowIn.AllocTensor<float>();
        DataCopy(in, xGm[row * sizes.columns], sizes.columns);
        rowIn.EnQue(in);

        in = rowIn.DeQue<float>();
        LocalTensor<float> out = rowOut.AllocTensor<float>();
        ReduceSum(out, in, out, sizes.columns);
        SetFlag<HardEvent::V_S>(EVENT_ID0);
        WaitFlag<HardEvent::V_S>(EVENT_ID0);
        const float sum = out.GetValue(0);
        Muls(out, in, 1 / sum, sizes.columns);
        rowIn.FreeTensor(in);
        rowOut.EnQue(out);

        out = rowOut.DeQue<float>();
        DataCopy(yGm[row * sizes.columns], out, sizes.columns);
        rowOut.FreeTensor(out);
    }
}
