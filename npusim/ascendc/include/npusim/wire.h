// What the headers may ask of the runtime. They only describe instructions: values, costs and checks are in Python.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

// Kernels are compiled without optimisation, so that each call keeps its line. Small helpers are inlined anyway.
#define NPUSIM_INLINE __attribute__((always_inline, nodebug)) inline

// The build step finds out which marks each kernel can reach, and from that which cores it runs on. See ir.py.
#define NPUSIM_MARK(word) __attribute__((section("npusim." word)))

namespace npusim {

// One named field of an instruction.
struct Field {
    enum Kind : int32_t {
        INTEGER,       // `detail` is its width on the chip in bits, or 0
        WORD,          // `text` alone
        LOCAL,         // `value` is a byte address, `detail` a TPosition, and `text` the type. See `destination`
        GLOBAL_READ,   // `value` is a pointer, `detail` whether it bypasses L2, and `text` the type
        GLOBAL_WRITE,  // the same
        WHOLE_NUMBER,  // a scalar operand. It travels in a register, so a new value does not make a new instruction
        REAL_NUMBER,   // the same, with the bits of a double
    };
    const char* name;
    Kind kind;
    int32_t detail;
    int64_t value;
    const char* text;
};
using Fields = std::initializer_list<Field>;

// The registers of a core that later instructions depend on.
struct Modes {
    uint64_t maskLow = ~0ULL, maskHigh = ~0ULL;
    bool counterMask = false;
    const char* atomic = "";
    const char* atomicType = "";
    double deqScale = 1;
    bool castSaturates = true;
    bool hf32 = false;
    uint64_t padBits = 0;
    bool padIsSet = false;
    struct Image {
        int64_t height, width;
        uint8_t padding[4];
    } images[2] = {};
    uint64_t imagePadBits = 0;
    int64_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
    uint64_t quantWord = 0;
    int64_t scalesAddress = 0;
    uint64_t mergedCounts = 0;
};

// The block of a launch that is running now.
struct Block {
    int64_t index = 0;  // of its group, in a mixed launch
    int64_t count = 1;
    int64_t subIndex = 0;
    int64_t subCount = 1;
    Modes modes;
    void* pipe = nullptr;  // its latest TPipe
    uint8_t* workspace = nullptr;
    uint8_t takenEvents[64] = {};      // for each HardEvent, a bit for each id
    uint32_t allocatedBytes[16] = {};  // for each memory
};

// A kernel with its arguments bound, as each of the two builds has it.
struct Kernel {
    const char* signature;
    void (*run)(void* arguments);
    uint32_t marks;
};

extern Block* block;

void issue(const char* call, Fields fields);
// Issues an instruction, stops the core until the simulator has executed it, and returns the bits of its result.
uint64_t ask(const char* call, Fields fields);
// From here on, GM may hold what another core wrote. `fresh`: the next load does not come from the data cache.
void acquire(bool fresh = false);
// Whether a scalar load can take the bytes at this address as they are. If so, it copies them.
bool readSettled(const void* address, void* value, size_t bytes);
[[noreturn]] void fail(const char* kind, const char* message);
bool registerKernel(const Kernel& kernel, bool forCube);
void launch(const char* name, const Kernel& kernel, int64_t blocks, void* arguments);
// A constant of the simulated chip, such as "cube_cores".
int64_t chipConstant(const char* name);
// The GM tensor that the config's `arguments` have at this place. A tiling struct states its size.
void* argumentTensor(int place, int64_t bytes = 0);
// A `const __gm__` table lies in the program itself. For an address in one, this gives that of its copy in GM.
void* inGm(const void* address);
// Makes those copies now, since an entry's GM is fixed when it is launched.
void copyConstantsToGm();
[[noreturn]] void refuseArgument(const char* place, const char* problem);

}  // namespace npusim

// The build step replaces each call of this by the marks that the calling function can reach.
extern "C" uint32_t npusim_reachable_marks();

// The vendor's compiler has these two as built-in variables.
extern int64_t block_idx, block_num;
