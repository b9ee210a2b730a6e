// o = softmax(q k^T) v, for 256 keys and a head of 128. Its argument is the number of blocks, of 128 queries each.
//
// In each block, the cube core makes the scores. Its two vector cores each take the softmax of half of the rows. The
// cube core then multiplies by v. They pass the matrices through GM, and tell each other with cross-core flags.
#include "host.h"
#include "tile_product.h"

constexpr uint32_t HEAD = SIDE, KEYS = 256, ROWS = SIDE / 2, LANES = 64;  // ROWS: of one vector core
constexpr uint16_t SCORES_READY = 0, WEIGHTS_READY = 1;
constexpr float SCALE = 0.25f;

__aicore__ inline void Cube(Matrix<half> q, Matrix<half> k, Matrix<half> v, Matrix<half> o, Matrix<float> scores,
                            Matrix<half> weights) {
    TPipe pipe;
    TileProduct product(pipe);
    for (uint32_t key = 0; key < KEYS; key += SIDE) product.Run(scores.From(0, key), q, k.From(key, 0), HEAD, true);
#ifdef BUG_WRONG_PIPE
    CrossCoreSetFlag<2, PIPE_M>(SCORES_READY);  // the scores are then in L0C, but not yet in GM
#else
    CrossCoreSetFlag<2, PIPE_FIX>(SCORES_READY);
#endif
    CrossCoreWaitFlag(WEIGHTS_READY);
    product.Run(o, weights, v, KEYS, false);
}

class Softmax {
public:
    __aicore__ Softmax() {
        pipe.InitBuffer(scoresIn, 1, ROWS * KEYS * sizeof(float));
        pipe.InitBuffer(weightsOut, 1, ROWS * KEYS * sizeof(half));
        pipe.InitBuffer(folded, ROWS * LANES * sizeof(float));
        pipe.InitBuffer(perRow, ROWS * sizeof(float));
        pipe.InitBuffer(blockPerRow, ROWS * 32);
    }

    __aicore__ void Load(const Matrix<float>& scores) {
        LocalTensor<float> x = scoresIn.AllocTensor<float>();
        DataCopy(x, scores.data, ROWS * KEYS);
        scoresIn.EnQue(x);
    }

    __aicore__ void Compute() {
        LocalTensor<float> x = scoresIn.DeQue<float>();
        LocalTensor<half> y = weightsOut.AllocTensor<half>();
        Muls(x, x, SCALE, ROWS * KEYS);
        ReduceRows(x, true);
        for (uint32_t at = 0; at < KEYS; at += LANES) Sub(x[at], x[at], blockPerRow.Get<float>(), LANES, ROWS, BY_ROW);
        PipeBarrier<PIPE_V>();
        Exp(x, x, ROWS * KEYS);
        ReduceRows(x, false);
        for (uint32_t at = 0; at < KEYS; at += LANES) Div(x[at], x[at], blockPerRow.Get<float>(), LANES, ROWS, BY_ROW);
        PipeBarrier<PIPE_V>();
        Cast(y, x, RoundMode::CAST_NONE, ROWS * KEYS);
        weightsOut.EnQue(y);
        scoresIn.FreeTensor(x);
    }

    __aicore__ void Store(const Matrix<half>& weights) {
        LocalTensor<half> y = weightsOut.DeQue<half>();
        DataCopy(weights.data, y, ROWS * KEYS);
        weightsOut.FreeTensor(y);
    }

private:
    // Fills a block of `blockPerRow` with each row's maximum or sum. A repeat takes 64 lanes of one row.
    __aicore__ void ReduceRows(const LocalTensor<float>& x, bool maximum) {
        const LocalTensor<float> partial = folded.Get<float>(), result = perRow.Get<float>();
        for (uint32_t at = LANES; at < KEYS; at += LANES) {
            const BinaryRepeatParams strides(1, 1, 1, 8, at == LANES ? PITCH : 8, PITCH);
            PipeBarrier<PIPE_V>();
            if (maximum) {
                Max(partial, at == LANES ? x : partial, x[at], LANES, ROWS, strides);
            } else {
                Add(partial, at == LANES ? x : partial, x[at], LANES, ROWS, strides);
            }
        }
        PipeBarrier<PIPE_V>();
        if (maximum) {
            WholeReduceMax(result, partial, LANES, ROWS, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
        } else {
            WholeReduceSum(result, partial, LANES, ROWS, 1, 1, 8);
        }
        PipeBarrier<PIPE_V>();
        Brcb(blockPerRow.Get<float>(), result, ROWS / 8, BrcbRepeatParams(1, 8));
        PipeBarrier<PIPE_V>();
    }

    static constexpr uint8_t PITCH = KEYS * sizeof(float) / 32;  // of a row, in blocks
    const BinaryRepeatParams BY_ROW{1, 1, 0, PITCH, PITCH, 1};
    TPipe pipe;
    TQue<TPosition::VECIN, 1> scoresIn;
    TQue<TPosition::VECOUT, 1> weightsOut;
    TBuf<TPosition::VECCALC> folded, perRow, blockPerRow;
};

extern "C" __global__ __aicore__ void attention(GM_ADDR q, GM_ADDR k, GM_ADDR v, GM_ADDR o, GM_ADDR s, GM_ADDR p) {
    const Matrix<float> scores(s, KEYS);
    const Matrix<half> weights(p, KEYS);
    if ASCEND_IS_AIC {
        const uint32_t row = GetBlockIdx() * SIDE;
        Cube(Matrix<half>(q, HEAD).From(row, 0), {k, HEAD}, {v, HEAD}, Matrix<half>(o, HEAD).From(row, 0),
             scores.From(row, 0), weights.From(row, 0));
    } else {
        const uint32_t row = GetBlockIdx() * ROWS;  // here, GetBlockIdx counts the vector cores
        Softmax softmax;
        CrossCoreWaitFlag(SCORES_READY);
        softmax.Load(scores.From(row, 0));
        softmax.Compute();
        softmax.Store(weights.From(row, 0));
        CrossCoreSetFlag<2, PIPE_MTE3>(WEIGHTS_READY);
    }
}

int main(int argc, char** argv) {
    const uint32_t blocks = argc > 1 ? atoi(argv[1]) : 4, queries = blocks * SIDE;
    const auto qHost = RandomValues(queries * HEAD), kHost = RandomValues(KEYS * HEAD),
               vHost = RandomValues(KEYS * HEAD);
    uint8_t* q = Upload(qHost);
    uint8_t* k = Upload(kHost);
    uint8_t* v = Upload(vHost);
    uint8_t* o = Allocate(queries * HEAD * sizeof(half));
    uint8_t* scores = Allocate(queries * KEYS * sizeof(float));
    uint8_t* weights = Allocate(queries * KEYS * sizeof(half));

    attention<<<blocks, nullptr, nullptr>>>(q, k, v, o, scores, weights);
    aclrtSynchronizeStream(nullptr);

    Check check;
    const std::vector<half> oHost = Download(o, queries * HEAD);
    for (uint32_t row = 0; row < queries; row += 31) {
        double sums[HEAD] = {}, total = 0;
        for (uint32_t key = 0; key < KEYS; ++key) {
            double score = 0;
            for (uint32_t i = 0; i < HEAD; ++i) score += double(qHost[row * HEAD + i]) * double(kHost[key * HEAD + i]);
            const double weight = std::exp(SCALE * score);
            total += weight;
            for (uint32_t i = 0; i < HEAD; ++i) sums[i] += weight * double(vHost[key * HEAD + i]);
        }
        for (uint32_t i = 0; i < HEAD; ++i) check.Add(oHost[row * HEAD + i], sums[i] / total);
    }
    return check.ExitStatus();
}
