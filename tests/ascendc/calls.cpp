// The calls that the headers build from several instructions, and those that the examples lack. Each kernel's result
// is printed, and the test compares it with numpy. It launches as host code does that is built apart from its kernels.
#include <vector>

#include "acl/acl.h"
#include "kernel_operator.h"

using namespace AscendC;

constexpr int COUNT = 1024;
constexpr uint32_t PART = 4 * COUNT;

void Settle() { PipeBarrier<PIPE_ALL>(); }

// Each has COUNT values in `x`, and leaves COUNT in `y`, which starts as zeros.
struct Scene {
    LocalTensor<float> x, y, work;
    LocalTensor<uint32_t> indices;
    GlobalTensor<float> in, out;
};

void Reductions(Scene s) {
    ReduceMax(s.y, s.x, s.work, 1000, true), Settle();
    s.y.SetValue(1, s.y.ReinterpretCast<uint32_t>().GetValue(1));
    ReduceMin(s.y[8], s.x, s.work, 1000), Settle();
    ReduceSum(s.y[16], s.x, s.work, 1000), Settle();
    ReduceSum(s.y[24], s.x, s.work, 40, 5, 8);
}

void Sorting(Scene s) {
    CreateVecIndex(s.indices.ReinterpretCast<int32_t>(), 0, 480), Settle();
    Sort<float, true>(s.work, s.x, s.indices, s.work[COUNT], 15), Settle();
    Extract(s.y, s.indices, s.work, 15), Settle();
    Cast(s.y[512], s.indices.ReinterpretCast<int32_t>(), RoundMode::CAST_NONE, 480);
}

void Choosing(Scene s) {
    const LocalTensor<uint8_t> bits = s.indices.ReinterpretCast<uint8_t>();
    CompareScalar(bits, s.x, 0.0f, CMPMODE::GT, 256), Settle();
    Select(s.y, bits, s.x, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 256), Settle();
    uint64_t kept = 0;
    GatherMask(s.y[256], s.x, s.indices, true, 256, {1, 1, 8, 8}, kept), Settle();
    s.y.SetValue(512, kept);
    ArithProgression(s.indices.ReinterpretCast<int32_t>(), 400, -4, 100), Settle();
    Gather(s.y[520], s.x, s.indices, 0, 100);
}

void Transposing(Scene s) {
    const LocalTensor<half> a = s.work.ReinterpretCast<half>(), b = a[COUNT];
    Cast(a, s.x, RoundMode::CAST_NONE, 512), Settle();
    Transpose(b, a);
    LocalTensor<half> to[16], from[16];
    for (int i = 0; i < 16; ++i) to[i] = b[256 + 16 * i], from[i] = a[256 + 16 * i];
    TransDataTo5HD(to, from, {false, false, 1, 0, 0}), Settle();
    Cast(s.y, b, RoundMode::CAST_NONE, 512);
}

void Moving(Scene s) {
    InitOutput(s.out, COUNT, 2.0f), Settle();
    DataCopyPad(s.y, s.in[3], {2, 5 * sizeof(float), 4, 0, 0}, {true, 1, 2, 9.0f}), Settle();
    SetAtomicAdd<float>();
}

void Timing(Scene s) {
    const int64_t before = GetSystemCycle();
    for (int i = 0; i < 200; ++i) Duplicate(s.work, 0.0f, 4096), Settle();
    s.y.SetValue(0, GetSystemCycle() - before);
}

void Activating(Scene s) {
    Sigmoid(s.y, s.x, 100);
    Silu(s.y[128], s.x, 100);
    SubRelu(s.y[256], s.x, s.x[128], 100);
    LocalTensor<float> product = s.y[384];
    product.SetSize(100);
    product = s.x * s.x[128];
}

// To rows of whole blocks, and to others. The scratch tensor holds 16 of a column's 20 values.
void Broadcasting(Scene s) {
    LocalTensor<uint8_t> scratch = s.work.ReinterpretCast<uint8_t>();
    scratch.SetSize(512);
    for (uint32_t columns : {3, 16}) {
        const uint32_t both[] = {20, columns}, row[] = {1, columns}, column[] = {20, 1};
        Broadcast<float, 2, 0>(s.y[columns == 3 ? 0 : 128], s.x, both, row);
        BroadCast<float, 2, 1>(s.y[columns == 3 ? 64 : 448], s.x, both, column, scratch);
    }
}

void ReducingByPattern(Scene s) {
    const uint32_t wide[] = {6, 150}, narrow[] = {20, 13};
    ReduceMax<float, Pattern::Reduce::AR>(s.y, s.x, wide, true);
    ReduceMin<float, Pattern::Reduce::AR>(s.y[8], s.x, narrow, true);
    ReduceSum<float, Pattern::Reduce::RA>(s.y[32], s.x, narrow, true);
    ReduceSum<float, Pattern::Reduce::AR, true>(s.y[48], s.x, wide, true);
}

// Each is right only if the chip reads a repeat before it writes it. The sort's records start on a block alone.
void WorkingInPlace(Scene s) {
    const LocalTensor<half> upper = s.y[256].ReinterpretCast<half>();
    Cast(upper, s.x, RoundMode::CAST_NONE, 512), Settle();
    Cast(s.y, upper, RoundMode::CAST_NONE, 512), Settle();
    for (uint32_t i = 0; i < 128; ++i) s.indices(i) = 4 * (i ^ 1);
    Gather(s.y, s.y, s.indices, 0, 128), Settle();
    Sort32(s.y[520], s.x[8], s.indices[8], 1);
}

void Converting(Scene s) {
    DataCopy(s.y, s.in, Nd2NzParams(1, 4, 11, 0, 20, 4, 1, 0));
    const LocalTensor<int32_t> words = s.work.ReinterpretCast<int32_t>();
    Duplicate(words, 70000, 8), Settle();
    SetSaturationFlag<SaturationMode::CAST>(false);
    Cast(words[8].ReinterpretCast<int16_t>(), words, RoundMode::CAST_NONE, 8), Settle();
    s.y(64) = words[8].ReinterpretCast<int16_t>()(0);
    s.y(65) = abs(-0.5f);
}

extern "C" __global__ __aicore__ void on_vector(GM_ADDR x, GM_ADDR y, int scene) {
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, 4 * PART * sizeof(float));
    const LocalTensor<float> all = buffer.Get<float>();
    Scene s = {all, all[PART], all[2 * PART], all[3 * PART].ReinterpretCast<uint32_t>()};
    s.in.SetGlobalBuffer((__gm__ float*)x);
    s.out.SetGlobalBuffer((__gm__ float*)y);
    DataCopy(s.x, s.in, COUNT);
    Duplicate(s.y, 0.0f, COUNT), Settle();
    void (*const scenes[])(Scene) = {Reductions, Sorting,      Choosing,          Transposing,    Moving,    Timing,
                                     Activating, Broadcasting, ReducingByPattern, WorkingInPlace, Converting};
    scenes[scene](s), Settle();
    DataCopy(s.out, s.y, COUNT);
    SetAtomicNone();
}

// relu(a b^T + bias), where a and b are 16 x 8.
extern "C" __global__ __aicore__ void on_cube(GM_ADDR x, GM_ADDR y) {
    GlobalTensor<float> in, out;
    in.SetGlobalBuffer((__gm__ float*)x);
    out.SetGlobalBuffer((__gm__ float*)y);
    const LocalTensor<float> l1(TPosition::A1, 0, COUNT), a(TPosition::A2, 0, 128), b(TPosition::B2, 0, 128);
    const LocalTensor<float> bias(TPosition::C2, 64, 16), c(TPosition::CO1, 0, 256);
    DataCopy(l1, in, COUNT), Settle();
    LoadData(a, l1, {0, 1, 1, 0, 0, false, 0});
    LoadData(b, l1, {1, 1, 1, 0, 0, false, 0});
    DataCopy(bias, l1[256], {1, 1, 0, 0}), Settle();
    Mmad(c, a, b, bias, {16, 16, 8, 0, false, false}), Settle();
    Fixpipe(out, c, {16, 16, 16, 16, true});
}

#include "aclrtlaunch_on_cube.h"
#include "aclrtlaunch_on_vector.h"

int main(int, char** argv) {
    std::vector<float> values(COUNT);
    fread(values.data(), sizeof(float), COUNT, fopen(argv[1], "rb"));
    void *x, *y;
    aclrtMalloc(&x, PART, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMalloc(&y, PART, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(x, PART, values.data(), PART, ACL_MEMCPY_HOST_TO_DEVICE);
    for (int scene = 0; scene < 12; ++scene) {
        scene < 11 ? ACLRT_LAUNCH_KERNEL(on_vector)(1, nullptr, x, y, scene)
                   : ACLRT_LAUNCH_KERNEL(on_cube)(1, nullptr, x, y);
        aclrtMemcpy(values.data(), PART, y, PART, ACL_MEMCPY_DEVICE_TO_HOST);
        for (float value : values) printf("%.9g ", value);
    }
}
