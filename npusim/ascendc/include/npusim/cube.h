// The cube core: loads into L0A and L0B, Mmad, and Fixpipe.
#pragma once

#include "npusim/flags.h"
#include "npusim/moves.h"

namespace AscendC {

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };
enum class HF32Mode : uint8_t { DISABLE, ENABLE };
enum class HF32TransMode : uint8_t { NEAREST_ZERO, NEAREST_EVEN };
enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };

struct LoadData2DParams {
    NPUSIM_INLINE constexpr LoadData2DParams(int64_t start, int64_t repeats, int64_t stride, uint8_t unused,
                                             int64_t gap, bool transpose, uint8_t mode)
        : startIndex(start),
          srcStride(stride),
          dstGap(gap),
          repeatTimes(repeats),
          sid(unused),
          ifTranspose(transpose),
          addrMode(mode) {}
    NPUSIM_INLINE constexpr LoadData2DParams() : LoadData2DParams(0, 0, 0, 0, 0, false, 0) {}

    npusim::U16 startIndex, srcStride, dstGap;
    npusim::U8 repeatTimes;
    uint8_t sid;
    bool ifTranspose;
    uint8_t addrMode;
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2dTransposeParams {
    constexpr LoadData2dTransposeParams(int64_t start, int64_t repeats, int64_t stride, int64_t gap, int64_t fractalGap,
                                        uint8_t mode = 0)
        : startIndex(start),
          srcStride(stride),
          dstGap(gap),
          dstFracGap(fractalGap),
          repeatTimes(repeats),
          addrMode(mode) {}
    constexpr LoadData2dTransposeParams() : LoadData2dTransposeParams(0, 0, 0, 0, 0) {}

    npusim::U16 startIndex, srcStride, dstGap, dstFracGap;
    npusim::U8 repeatTimes;
    uint8_t addrMode;
};

template <class T>
struct LoadData3DParamsV2 {
    LoadData3DParamsV2() = default;
    LoadData3DParamsV2(const uint8_t pads[4], int64_t height, int64_t width, int64_t channels, int64_t kExtent,
                       int64_t mExtent, int64_t kStart, int64_t mStart, uint8_t stepW, uint8_t stepH, uint8_t windowW,
                       uint8_t windowH, uint8_t dilationW, uint8_t dilationH, bool transpose, bool smallK, T padding,
                       bool largeW = false, bool largeH = false, bool rightImage = false)
        : padList{pads[0], pads[1], pads[2], pads[3]},
          l1H(height),
          l1W(width),
          channelSize(channels),
          kExtension(kExtent),
          mExtension(mExtent),
          kStartPt(kStart),
          mStartPt(mStart),
          strideW(stepW),
          strideH(stepH),
          filterW(windowW),
          filterH(windowH),
          dilationFilterW(dilationW),
          dilationFilterH(dilationH),
          enTranspose(transpose),
          enSmallK(smallK),
          filterSizeW(largeW),
          filterSizeH(largeH),
          fMatrixCtrl(rightImage),
          padValue(padding) {}

    uint8_t padList[4] = {};
    npusim::U16 l1H{0}, l1W{0}, channelSize{0}, kExtension{0}, mExtension{0}, kStartPt{0}, mStartPt{0};
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    T padValue = T(0);
};

// The same, with the window and the filter packed into two words.
struct LoadData3DParamsV2Pro {
    constexpr LoadData3DParamsV2Pro() {}  // not an aggregate, so that a list in braces means LoadData2DParams
    constexpr LoadData3DParamsV2Pro(uint16_t channels, bool transpose, bool smallK, bool largeW, bool largeH,
                                    bool rightImage, uint64_t window, uint64_t filter)
        : channelSize(channels),
          enTranspose(transpose),
          enSmallK(smallK),
          filterSizeW(largeW),
          filterSizeH(largeH),
          fMatrixCtrl(rightImage),
          extConfig(window),
          filterConfig(filter) {}

    uint16_t channelSize = 0;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    uint64_t extConfig = 0;
    uint64_t filterConfig = 0x010101010101;
};

struct IsResetLoad3dConfig {
    constexpr IsResetLoad3dConfig(bool image = true, bool padding = true)
        : isSetFMatrix(image), isSetPadding(padding) {}

    bool isSetFMatrix, isSetPadding;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG = {true, true};

struct MmadParams {
    NPUSIM_INLINE constexpr MmadParams(int64_t rows, int64_t columns, int64_t depth, uint8_t unit, bool fromBias,
                                       bool overwrite)
        : m(rows), n(columns), k(depth), unitFlag(unit), cmatrixSource(fromBias), cmatrixInitVal(overwrite) {}
    constexpr MmadParams(int64_t rows, int64_t columns, int64_t depth, bool accumulate, int32_t, bool, bool, bool)
        : MmadParams(rows, columns, depth, 0, false, true) {
        isBias = accumulate;
    }
    NPUSIM_INLINE constexpr MmadParams() : MmadParams(0, 0, 0, 0, false, true) {}

    npusim::U16 m, n, k;
    uint8_t unitFlag;
    bool cmatrixSource, cmatrixInitVal;
    bool kDirectionAlign = false;
    bool isBias = false;  // the older way to say "add to C"
};

struct FixpipeConfig {
    CO2Layout format;
    bool isToUB = false;  // for later chips
};
inline constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ}, CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};

struct FixpipeParamsV220 {
    constexpr FixpipeParamsV220(int64_t columns, int64_t rows, int64_t srcRows, int64_t dstPitch, bool relu,
                                QuantMode_t mode = NoQuant, uint64_t scale = 0, int64_t matrices = 1,
                                int64_t srcMatrixStride = 0, int64_t dstMatrixStride = 0, uint8_t unit = 0,
                                bool split = false)
        : nSize(columns),
          mSize(rows),
          srcStride(srcRows),
          ndNum(matrices),
          srcNdStride(srcMatrixStride),
          dstNdStride(dstMatrixStride),
          dstStride(dstPitch),
          quantPre(mode),
          deqScalar(scale),
          unitFlag(unit),
          reluEn(relu),
          isChannelSplit(split) {}
    constexpr FixpipeParamsV220() : FixpipeParamsV220(0, 0, 0, 0, false) {}

    npusim::U16 nSize, mSize, srcStride, ndNum, srcNdStride, dstNdStride;
    npusim::U32 dstStride;
    QuantMode_t quantPre;
    uint64_t deqScalar;
    uint8_t unitFlag;
    bool reluEn, isChannelSplit;
};

struct DataCopyCO12DstParams {
    constexpr DataCopyCO12DstParams(int64_t columns, int64_t rows, int64_t dstPitch, int64_t srcRows, QuantMode_t mode,
                                    uint8_t relu, bool split, bool toRows)
        : nSize(columns),
          mSize(rows),
          srcStride(srcRows),
          dstStride(dstPitch),
          quantPre(mode),
          reluPre(relu),
          channelSplit(split),
          nz2ndEn(toRows) {}
    constexpr DataCopyCO12DstParams() : DataCopyCO12DstParams(0, 0, 0, 0, NoQuant, 0, false, false) {}

    npusim::U16 nSize, mSize, srcStride;
    npusim::U32 dstStride;
    QuantMode_t quantPre;
    uint8_t reluPre, unitFlag = 0, sid = 0;
    bool channelSplit, nz2ndEn;
};

}  // namespace AscendC

namespace npusim {

template <class Dst, class Src>
NPUSIM_INLINE void loadFractals(const Dst& dst, const Src& src, const AscendC::LoadData2DParams& params) {
    issueOnCube("load_data", {destination(dst), operand("src", src), integer("start_index", params.startIndex),
                              integer("repeat_times", params.repeatTimes), integer("src_stride", params.srcStride),
                              integer("dst_gap", params.dstGap), integer("transpose", params.ifTranspose),
                              integer("addr_mode", params.addrMode)});
}

template <class C, class A, class B>
NPUSIM_INLINE void multiply(const C& c, const A& a, const B& b, const AscendC::MmadParams& params, bool overwrite,
                            bool fromBias, uint32_t biasAddress) {
    issueOnCube("mmad",
                {destination(c), operand("a", a), operand("b", b), integer("m", params.m), integer("n", params.n),
                 integer("k", params.k), integer("unit_flag", params.unitFlag), integer("overwrite", overwrite),
                 fromBias ? operand("bias", C(AscendC::TPosition::C2, biasAddress, 0)) : Field{},
                 integer("k_direction_align", params.kDirectionAlign), integer("hf32", block->modes.hf32)});
}

template <class Dst, class Src>
void drain(const Dst& dst, const Src& src, const AscendC::FixpipeParamsV220& params, bool toRows,
           int64_t scalesAddress) {
    issueOnCube(
        "fixpipe",
        {destination(dst), operand("src", src), integer("n_size", params.nSize), integer("m_size", params.mSize),
         integer("src_stride", params.srcStride), integer("dst_stride", params.dstStride), integer("row_major", toRows),
         integer("relu", params.reluEn), integer("quant", params.quantPre), integer("deq_scalar", params.deqScalar),
         operand("scales", AscendC::LocalTensor<uint64_t>(AscendC::TPosition::C2PIPE2GM, scalesAddress, 0)),
         integer("nd_num", params.ndNum), integer("src_nd_stride", params.srcNdStride),
         integer("dst_nd_stride", params.dstNdStride), integer("unit_flag", params.unitFlag),
         integer("channel_split", params.isChannelSplit), atomicMode(), atomicType()});
}

// The scales go from L1 to the Fixpipe buffer first. It holds 256, so more columns are done in pieces.
template <class T, template <class> class Dst, class Src>
void drainScaled(const Dst<T>& dst, const Src& src, const AscendC::LocalTensor<uint64_t>& scales,
                 const AscendC::FixpipeParamsV220& params, bool toRows) {
    const AscendC::LocalTensor<uint64_t> buffer(AscendC::TPosition::C2PIPE2GM, 0, 256);
    const int columns = params.nSize, step = columns > 256 ? 128 : 256;
    for (int first = 0; first < columns; first += step) {
        AscendC::FixpipeParamsV220 piece = params;
        piece.nSize = min(step, columns - first);
        AscendC::DataCopy(buffer, scales[first], {1, (piece.nSize + 15) / 16, 0, 0});
        pipe_barrier(PIPE_FIX);
        const uint64_t offset =
            toRows ? first : uint64_t(first) / (sizeof(T) == 1 ? 32 : 16) * params.dstStride * 32 / sizeof(T);
        drain(dst[offset], src[first * params.srcStride], piece, toRows, 0);
    }
}

// The bare instruction, which takes the rest of its fields from registers.
template <class Dst, class Src>
void drainAsSet(const Dst& dst, const Src& src, const AscendC::DataCopyCO12DstParams& params) {
    const Modes& modes = block->modes;
    const AscendC::FixpipeParamsV220 whole(params.nSize.wide, params.mSize.wide, params.srcStride.wide,
                                           params.dstStride.wide, params.reluPre, params.quantPre, modes.quantWord,
                                           params.nz2ndEn ? modes.ndNum : 1, modes.srcNdStride, modes.dstNdStride,
                                           params.unitFlag, params.channelSplit);
    drain(dst, src, whole, params.nz2ndEn, modes.scalesAddress);
}

}  // namespace npusim

namespace AscendC {

template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& params) {
    npusim::loadFractals(dst, src, params);
}

template <class T>
void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& params) {
    npusim::loadFractals(dst, src, params);
}

template <class T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& params) {
    using namespace npusim;
    issueOnCube("load_data_with_transpose",
                {destination(dst), operand("src", src), integer("start_index", params.startIndex),
                 integer("repeat_times", params.repeatTimes), integer("src_stride", params.srcStride),
                 integer("dst_gap", params.dstGap), integer("dst_frac_gap", params.dstFracGap)});
}

inline void SetFmatrix(uint16_t height, uint16_t width, const uint8_t pads[4], FmatrixMode side) {
    npusim::block->modes.images[int(side)] = {height, width, {pads[0], pads[1], pads[2], pads[3]}};
}

inline void Load3DSetFMatrixCal(uint16_t height, uint16_t width, const uint8_t pads[4]) {
    SetFmatrix(height, width, pads, FmatrixMode::FMATRIX_LEFT);
}

template <class T>
void SetLoadDataPaddingValue(T value) {
    npusim::block->modes.imagePadBits = npusim::bitsOf(value);
}

// Image to column, with a 1 x 1 filter: it cuts a window from an NZ matrix.
template <class T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U = T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& params) {
    using namespace npusim;
    if (config.isSetFMatrix) SetFmatrix(params.l1H, params.l1W, params.padList, FmatrixMode(params.fMatrixCtrl));
    if (config.isSetPadding) SetLoadDataPaddingValue(params.padValue);
    const Modes::Image& image = block->modes.images[params.fMatrixCtrl];
    const bool padded = image.padding[0] || image.padding[1] || image.padding[2];
    if (CUBE_BUILD &&
        (params.filterW > 1 || params.filterH > 1 || params.strideW > 1 || params.strideH > 1 || padded)) {
        notSimulated("LoadData with a convolution window");
    }
    issueOnCube("load_data_3d",
                {destination(dst), operand("src", src), integer("l1_h", image.height), integer("l1_w", image.width),
                 integer("bottom_padding", image.padding[3]), integer("channel_size", params.channelSize),
                 integer("k_extension", params.kExtension), integer("m_extension", params.mExtension),
                 integer("k_start", params.kStartPt), integer("m_start", params.mStartPt),
                 integer("transpose", params.enTranspose), integer("padding_bits", block->modes.imagePadBits)});
}

template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& packed) {
    static constexpr IsResetLoad3dConfig AS_SET = {false, false};
    const uint8_t noPads[4] = {};
    const uint64_t window = packed.extConfig, filter = packed.filterConfig;
    LoadData<T, AS_SET>(
        dst, src,
        LoadData3DParamsV2<T>(noPads, 0, 0, packed.channelSize, uint16_t(window), uint16_t(window >> 16),
                              uint16_t(window >> 32), uint16_t(window >> 48), filter, filter >> 8, filter >> 16,
                              filter >> 24, filter >> 32, filter >> 40, packed.enTranspose, packed.enSmallK, T(0),
                              false, false, packed.fMatrixCtrl));
}

template <class C, class A, class B>
void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const MmadParams& params) {
    const bool overwrite = params.cmatrixInitVal && !params.isBias;
    npusim::multiply(c, a, b, params, overwrite, !overwrite && params.cmatrixSource, 0);
}

// A bias in L0C is the tile's own content.
template <class C, class A, class B, class Bias>
void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const LocalTensor<Bias>& bias,
          const MmadParams& params) {
    npusim::multiply(c, a, b, params, false, TPosition(bias.GetPosition()) == TPosition::C2, bias.GetPhyAddr());
}

inline void SetHF32Mode(bool on) { npusim::block->modes.hf32 = on; }
inline void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }

// The rounding of HF32 operands and the order in which Mmad walks its result are not modelled.
inline void SetHF32TransMode(bool) {}
inline void SetHF32TransMode(HF32TransMode) {}
inline void SetMMLayoutTransform(bool) {}
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}

template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <class> class Dst>
void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params) {
    const bool toGm = std::is_same_v<Dst<T>, GlobalTensor<T>>;
    npusim::drain(dst, src, params, toGm && config.format == CO2Layout::ROW_MAJOR, npusim::block->modes.scalesAddress);
}

template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <class> class Dst>
void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales,
             const FixpipeParamsV220& params) {
    const bool toGm = std::is_same_v<Dst<T>, GlobalTensor<T>>;
    npusim::drainScaled(dst, src, scales, params, toGm && config.format == CO2Layout::ROW_MAJOR);
}

template <class T, class U, template <class> class Dst>
void DataCopy(const Dst<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& params) {
    npusim::drainAsSet(dst, src, params);
}

inline void SetFixpipeNz2ndFlag(uint16_t matrices, uint16_t srcStride, uint16_t dstStride) {
    npusim::Modes& modes = npusim::block->modes;
    modes.ndNum = matrices;
    modes.srcNdStride = srcStride;
    modes.dstNdStride = dstStride;
}

inline void SetFixpipePreQuantFlag(uint64_t word) { npusim::block->modes.quantWord = word; }

template <class T, bool forRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& scales, bool = false) {
    if (forRelu) npusim::notSimulated("SetFixPipeConfig for a ReLU table");
    npusim::block->modes.scalesAddress = scales.GetPhyAddr();
}

}  // namespace AscendC
