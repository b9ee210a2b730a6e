// Small programs for the tests. The first argument names one, so that they share a build.
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "acl/acl.h"
#include "kernel_operator.h"

using namespace AscendC;

template <HardEvent event>
void Sync() {
    SetFlag<event>(0);
    WaitFlag<event>(0);
}

GlobalTensor<int32_t> Words(GM_ADDR gm) {
    GlobalTensor<int32_t> words;
    words.SetGlobalBuffer((__gm__ int32_t*)gm);
    return words;
}

void Clean(const GlobalTensor<int32_t>& line) { DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(line); }

const LocalTensor<int32_t> UB(TPosition::VECCALC, 0, 16384);
const LocalTensor<int32_t> L1(TPosition::A1, 0, 8);
const LocalTensor<uint32_t> OFFSETS(TPosition::VECCALC, 512, 128);
constexpr int FLAG = 0, DATA = 64, RESULT = 128;

// Writes 8 words with the vector unit, after `delay` long instructions.
void Produce(const GlobalTensor<int32_t>& to, int32_t value, int delay) {
    for (int i = 0; i <= delay; ++i) Duplicate(UB, value, 16000), PipeBarrier<PIPE_V>();
    Sync<HardEvent::V_MTE3>();
    DataCopy(to, UB, 8);
    PipeBarrier<PIPE_ALL>();
}

void PassOn(const GlobalTensor<int32_t>& words) {
    DataCopy(UB[64], words[DATA], 8);
    Sync<HardEvent::MTE2_MTE3>();
    DataCopy(words[RESULT], UB[64], 8);
}

int32_t Fetch(const GlobalTensor<int32_t>& word) {
    DataCopy(UB, word, 8);
    Sync<HardEvent::MTE2_S>();
    return UB.GetValue(0);
}

enum Poll { SCALAR, COPY, UNCACHED, POINTER, NEVER_SET, NOT_CLEANED, NO_POLL };

__global__ __aicore__ void poll(GM_ADDR gm, int how, int delay) {
    GlobalTensor<int32_t> words = Words(gm);
    if (GetBlockIdx() == 0) {
        Produce(words[DATA], 42, delay);
        if (how == COPY) Produce(words[FLAG], 1, 0);
        if (how == UNCACHED) WriteGmByPassDCache(words.GetPhyAddr(), 1);
        if (how == SCALAR || how == POINTER || how == NOT_CLEANED) words.SetValue(FLAG, 1);
        if (how == SCALAR || how == POINTER) Clean(words);
        return;
    }
    if (how == COPY) {
        for (; !Fetch(words);) continue;
    } else if (how == UNCACHED) {
        for (; !ReadGmByPassDCache(words.GetPhyAddr());) continue;
    } else if (how == POINTER) {
        while (!*(volatile __gm__ int32_t*)gm) Clean(words);
    } else if (how != NO_POLL) {
        while (!words.GetValue(FLAG)) Clean(words);  // polls
    }
    PassOn(words);
}

// Each core leaves its number, and after a barrier core 0 adds them up.
__global__ __aicore__ void barrier(GM_ADDR gm, int inSoftware) {
    GlobalTensor<int32_t> words = Words(gm);
    Produce(words[256 + 8 * GetBlockIdx()], GetBlockIdx() + 1, GetBlockIdx());
    inSoftware ? SyncAll(words, UB) : SyncAll();
    if (GetBlockIdx()) return;
    int32_t sum = 0;
    for (int core = 0; core < GetBlockNum(); ++core) sum += ((__gm__ int32_t*)gm)[256 + 8 * core];
    Produce(words[RESULT], sum, 0);
}

// A computed value says how often a loop runs.
__global__ __aicore__ void steer(GM_ADDR gm, int withFlag) {
    Duplicate(UB, 5, 8);
    if (withFlag) Sync<HardEvent::V_S>();
    const int32_t rounds = UB.GetValue(0);  // steers
    for (int i = 0; i < rounds; ++i) PipeBarrier<PIPE_V>(), Adds(UB, UB, i, 8);
    Sync<HardEvent::V_MTE3>();
    DataCopy(Words(gm)[RESULT], UB, 8);
}

__global__ __aicore__ void increment(GM_ADDR gm) { Produce(Words(gm)[RESULT], Words(gm).GetValue(RESULT) + 1, 0); }

void Deep(int32_t* pointer) { *pointer = 1; }  // null

__global__ __aicore__ void wrong(GM_ADDR gm, int which, int zero) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(queue, 1, 64);
    if (which == 0) Adds(UB, UB, 1, 64, 257, {1, 1, 8, 8});                                               // cut
    if (which == 1) Duplicate(UB, 7 / zero, 8);                                                           // divides
    if (which == 2) Deep(nullptr);                                                                        // calls
    if (which == 3) DataCopy(UB, Words(gm)[1020], 256);                                                   // beyond
    if (which == 4) DataCopy(UB, Words(nullptr), 8);                                                      // nothing
    if (which == 5) Duplicate(UB[1], 0, 8);                                                               // misaligned
    if (which == 6) Duplicate(UB[49150 / 8 * 8], 0, 64);                                                  // past UB
    if (which == 7) WaitFlag<HardEvent::MTE2_V>(3);                                                       // never set
    if (which == 8) queue.AllocTensor<int32_t>(), queue.AllocTensor<int32_t>();                           // all in use
    if (which == 9) Tanh(UB, UB, 8);                                                                      // declared
    if (which == 10) abort();                                                                             // aborts
    if (which == 11) SetFlag<HardEvent::V_MTE2>(0);                                                       // left set
    if (which == 12) Duplicate(LocalTensor<int32_t>(), 0, 8);                                             // no buffer
    if (which == 13) Words(gm).GetValue(1024);                                                            // padding
    if (which == 14) DataCopy(UB, Words(gm), 12);                                                         // remainder
    if (which == 15) Duplicate(queue.AllocTensor<int32_t>(), 0, 17);                                      // overruns
    if (which == 16) AscendC::assert(zero, "%.1f is wrong", half(1.5));                                   // asserts
    if (which == 17) DataCopy(L1, Words(gm), 8);                                                          // no cube
    if (which == 18) UB.GetValue(1 << 20);                                                                // element
    if (which == 19) Compare(UB, UB, UB, CMPMODE(9), 64);                                                 // no mode
    if (which == 20) SetSaturationFlag<SaturationMode::FLOAT>(true);                                      // saturates
    if (which == 21) Duplicate(UB[128], 0, 128), PipeBarrier<PIPE_V>(), Gather(UB, UB, OFFSETS, 0, 128);  // in place
    if (which == 22) SyncAll();                                                                           // barrier
}

__global__ __aicore__ void printing(GM_ADDR gm) {
    const LocalTensor<half> values = UB.ReinterpretCast<half>();
    Duplicate(values, 1.5, 16);
    DumpTensor(values, 1, 3);
    Produce(Words(gm), -7, 0);
    DumpTensor(Words(gm)[7], 2, 2);
    printf("%.2f %.2f %d ", half(0.25), bfloat16_t(3), UB(0));
}

const __gm__ int32_t SQUARES[16] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81};

__global__ __aicore__ void from_table(GM_ADDR gm) {
    const GlobalTensor<int32_t> squares = Words((GM_ADDR)SQUARES);
    Produce(Words(gm)[RESULT], Fetch(squares[squares.GetValue(2)]), 0);
}

// A sort of 8 scores. The other 24 are minus infinity, and their indices are never written.
__global__ __aicore__ void short_sort(GM_ADDR gm) {
    const LocalTensor<float> scores = UB.ReinterpretCast<float>();
    const LocalTensor<uint32_t> indices = UB[32].ReinterpretCast<uint32_t>();
    for (int i = 0; i < 32; ++i) scores(i) = i < 8 ? i - 9.0f : -INFINITY;
    for (int i = 0; i < 8; ++i) indices(i) = i;
    Sort32(scores[64], scores, indices, 1), PipeBarrier<PIPE_V>();
    Extract(scores, indices, scores[64], 1), PipeBarrier<PIPE_ALL>();
    DataCopy(Words(gm), UB[32], 8);
}

__global__ __aicore__ void handing_over(GM_ADDR gm) {
    if (GetBlockIdx() == 0) Produce(Words(gm)[DATA], 42, 20), IBSet(Words(gm), UB, 0, 1);
    if (GetBlockIdx() == 1) IBWait(Words(gm), UB, 0, 1), PassOn(Words(gm));
}

// It has no instruction that only a cube core has, so its queue shows where it runs.
__global__ __aicore__ void through_l1(GM_ADDR gm) {
    TPipe pipe;
    TQueBind<TPosition::A1, TPosition::GM, 1> queue;
    pipe.InitBuffer(queue, 1, 32);
    const LocalTensor<int32_t> words = queue.AllocTensor<int32_t>();
    DataCopy(words, Words(gm)[DATA], 8);
    words.SetUserTag(1);
    queue.EnQue(words);
    DataCopy(Words(gm)[RESULT * words.GetUserTag()], queue.DeQue<int32_t>(), 8);
}

__global__ __aicore__ void endless(GM_ADDR, const char* file) {
    FILE* started = fopen(file, "w");
    fprintf(started, "%d\n", getpid());
    fclose(started);
    for (volatile int spins = 0;;) spins = 1;
}

int main(int argc, char** argv) {
    const std::string scene = argv[1];
    const int first = argc > 2 ? atoi(argv[2]) : 0, second = argc > 3 ? atoi(argv[3]) : 0;
    uint8_t* gm;
    aclrtMalloc((void**)&gm, 4096, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemset(gm, 4096, 0, 4096);
    if (scene == "poll") poll<<<2, nullptr, nullptr>>>(gm, first, second);
    if (scene == "barrier") barrier<<<5, nullptr, nullptr>>>(gm, first);
    if (scene == "steer") steer<<<1, nullptr, nullptr>>>((void*)gm, first);
    for (int i = 0; scene == "increment" && i < first; ++i) increment<<<1, nullptr, nullptr>>>(gm);
    if (scene == "wrong") wrong<<<max(second, 1), nullptr, nullptr>>>(gm, first, 0);
    if (scene == "through L1") aclrtMemset(gm + 4 * DATA, 1, 9, 1), through_l1<<<1, nullptr, nullptr>>>(gm);
    if (scene == "table") from_table<<<1, nullptr, nullptr>>>(gm);
    if (scene == "printing") printing<<<1, nullptr, nullptr>>>(gm);
    if (scene == "handing over") handing_over<<<2, nullptr, nullptr>>>(gm);
    if (scene == "no blocks") increment<<<0, nullptr, nullptr>>>(gm);
    if (scene == "freed") aclrtFree(gm), increment<<<1, nullptr, nullptr>>>(gm);
    if (scene == "host overrun") aclrtMemset(gm, 8192, 0, 8192);
    if (scene == "endless") endless<<<1, nullptr, nullptr>>>(gm, argv[2]);
    int32_t result;
    aclrtMemcpy(&result, sizeof result, gm + RESULT * sizeof result, sizeof result, ACL_MEMCPY_DEVICE_TO_HOST);
    printf("%d", result);
    return scene == "status" ? first : 0;
}
