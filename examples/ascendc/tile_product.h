// One tile of a matrix product on a cube core. L1, L0A, L0B and L0C each hold two tiles, so that all pipes overlap.
#pragma once

#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t SIDE = 128, FRACTALS = SIDE / 16, FRACTAL = 16 * 16;  // a tile is SIDE x SIDE

// A row-major matrix in GM.
template <class T>
struct Matrix {
    __aicore__ Matrix(GM_ADDR start, uint32_t columns) : pitch(columns) { data.SetGlobalBuffer((__gm__ T*)start); }

    __aicore__ Matrix From(uint32_t row, uint32_t column) const {
        Matrix part = *this;
        part.data = data[uint64_t(row) * pitch + column];
        return part;
    }

    GlobalTensor<T> data;
    uint32_t pitch;
};

class TileProduct {
public:
    __aicore__ explicit TileProduct(TPipe& pipe) {
        pipe.InitBuffer(a1, 2, SIDE * SIDE * sizeof(half));
        pipe.InitBuffer(b1, 2, SIDE * SIDE * sizeof(half));
        pipe.InitBuffer(a2, 2, SIDE * SIDE * sizeof(half));
        pipe.InitBuffer(b2, 2, SIDE * SIDE * sizeof(half));
        pipe.InitBuffer(sums, 2, SIDE * SIDE * sizeof(float));
    }

    // c = a b, where a has `depth` columns. With `transposed`, GM holds the transpose of b.
    template <class T>
    __aicore__ void Run(const Matrix<T>& c, const Matrix<half>& a, const Matrix<half>& b, uint32_t depth,
                        bool transposed) {
        LocalTensor<float> sum = sums.AllocTensor<float>();
        for (uint32_t k = 0; k < depth; k += SIDE) {
            LoadL1(a1, a.From(0, k));
            LoadL1(b1, transposed ? b.From(0, k) : b.From(k, 0));
            LoadL0(a2, a1, true, false);
            LoadL0(b2, b1, !transposed, !transposed);
            Multiply(sum, k == 0);
        }
        sums.EnQue(sum);
        Store(c);
    }

private:
    template <class Queue>
    __aicore__ void LoadL1(Queue& queue, const Matrix<half>& from) {
        LocalTensor<half> tile = queue.template AllocTensor<half>();
        DataCopy(tile, from.data, Nd2NzParams(1, SIDE, SIDE, 0, from.pitch, SIDE, 1, 0));
        queue.EnQue(tile);
    }

    // L1 holds the fractals column by column. `byRows` puts them row by row, and `transpose` turns each one over.
    template <class To, class From>
    __aicore__ void LoadL0(To& to, From& from, bool byRows, bool transpose) {
        LocalTensor<half> source = from.template DeQue<half>();
        LocalTensor<half> tile = to.template AllocTensor<half>();
#ifdef BUG_FREED_EARLY
        from.FreeTensor(source);  // the next load from GM may now overwrite what has not been read yet
#endif
        for (uint32_t i = 0; i < FRACTALS; ++i) {
            const LoadData2DParams row(byRows ? i : i * FRACTALS, FRACTALS, byRows ? FRACTALS : 1, 0, 0, transpose, 0);
            LoadData(tile[i * FRACTALS * FRACTAL], source, row);
        }
        to.EnQue(tile);
#ifndef BUG_FREED_EARLY
        from.FreeTensor(source);
#endif
    }

    __aicore__ void Multiply(const LocalTensor<float>& sum, bool first) {
        LocalTensor<half> a = a2.DeQue<half>();
        LocalTensor<half> b = b2.DeQue<half>();
        Mmad(sum, a, b, MmadParams(SIDE, SIDE, SIDE, 0, false, first));
        a2.FreeTensor(a);
        b2.FreeTensor(b);
    }

    template <class T>
    __aicore__ void Store(const Matrix<T>& to) {
        LocalTensor<float> sum = sums.DeQue<float>();
        FixpipeParamsV220 params(SIDE, SIDE, SIDE, to.pitch, false);
        params.quantPre = IsSameType<T, half>::value ? F322F16 : NoQuant;
        Fixpipe(to.data, sum, params);
        sums.FreeTensor(sum);
    }

    TQue<TPosition::A1, 1> a1;
    TQue<TPosition::B1, 1> b1;
    TQue<TPosition::A2, 1> a2;
    TQue<TPosition::B2, 1> b2;
    TQue<TPosition::CO1, 1> sums;
};
