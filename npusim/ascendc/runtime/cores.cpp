#include "cores.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cctype>
#include <cstdio>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "recorder.h"

int64_t block_idx, block_num;

namespace npusim {
namespace {

constexpr size_t STACK_BYTES = 2 << 20, SIGNAL_STACK_BYTES = 256 << 10, STACK_GUARD_BYTES = 1 << 20;
constexpr size_t MAPPED_BYTES = STACK_GUARD_BYTES + STACK_BYTES + SIGNAL_STACK_BYTES;
constexpr size_t MAX_REMEMBERED_READS = 4096;
constexpr int READS_BEFORE_DOUBT = 64;  // of one address, with no other instruction between

enum Command : int64_t { ADD_CORE, RESUME, END_LAUNCH };

struct Core {
    ucontext_t context;
    uint8_t* mapping;
    void (*run)(void*);
    int64_t firstBlock, blockStep;  // a launch with more blocks than cores runs them in turn
    Block block;
    int64_t latestEnd = -1;
    bool ahead = false;  // of the simulator, past a point where it may learn of another core's writes
    bool fresh = false;  // its next load from GM passes its data cache by, so it may be polling
    const void* repeatedAddress = nullptr;
    int repeatedReads = 0;
    std::set<uint64_t> reads, states;  // hashes, since its latest write to GM: see `spins`

    uint8_t* stackEnd() const { return mapping + STACK_GUARD_BYTES + STACK_BYTES; }
};

Block hostBlock;
Core* running;
ucontext_t scheduler;
Reply command;  // the latest from the simulator
Recorder* recorder;
void* kernelArguments;

// The kernels of each of the two builds.
std::map<std::string, Kernel>& registry(bool forCube) {
    static std::map<std::string, Kernel> kernels[2];
    return kernels[forCube];
}

// The same in both builds, which may number their lambdas differently, as in 3$_0.
std::string keyOf(const Kernel& kernel) {
    std::string key = kernel.signature;
    for (size_t at; (at = key.find("$_")) != std::string::npos;) {
        size_t end = at + 2;
        while (end < key.size() && isdigit(key[end])) ++end;
        key.erase(at - 1, end - at + 1);
    }
    return key;
}

// Hands the core's instructions over, and returns when the simulator wants more. It may send a value then.
uint64_t suspend(Message message) {
    command = recorder->handOver(message);
    running->latestEnd = recorder->latestEnd;
    if (command.values[0] != RESUME || command.values[3]) swapcontext(&running->context, &scheduler);
    running->ahead = false;
    return command.values[2];
}

void enter(Core* core) {
    running = core;
    block = &core->block;
    block_idx = block->index;
    block_num = block->count;
    recorder->latestEnd = core->latestEnd;
}

void runBlocks() {
    Core* core = running;
    const Block fresh = core->block;
    for (int64_t index = core->firstBlock; index < fresh.count; index += core->blockStep) {
        if (index != core->firstBlock) issue("next_block", {});
        core->block = fresh;
        block_idx = core->block.index = index;
        core->run(kernelArguments);
    }
    fflush(stdout);
    suspend(Message("finished"));
}

Core* newCore(const Kernel& kernel, int64_t blocks, const Reply& place) {
    Core* core = new Core;
    core->run = kernel.run;
    core->firstBlock = place.values[0];
    core->blockStep = place.values[1];
    core->block.count = blocks;
    core->block.subIndex = place.values[2];
    core->block.subCount = place.values[3];
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void* mapping = mmap(nullptr, MAPPED_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (mapping == MAP_FAILED) fail("crash", "there is no memory for the stacks of the cores");
    core->mapping = static_cast<uint8_t*>(mapping);
    mprotect(mapping, STACK_GUARD_BYTES, PROT_NONE);
    getcontext(&core->context);
    core->context.uc_stack.ss_sp = core->mapping + STACK_GUARD_BYTES;
    core->context.uc_stack.ss_size = STACK_BYTES;
    core->context.uc_link = nullptr;
    makecontext(&core->context, runBlocks, 0);
    return core;
}

void resume(Core* core) {
    closeAllocations();
    enter(core);
    // A core can be suspended inside a signal handler, so each has its own stack for that.
    const stack_t signalStack = {core->stackEnd(), 0, SIGNAL_STACK_BYTES};
    sigaltstack(&signalStack, nullptr);
    swapcontext(&scheduler, &core->context);
}

// Whether the core has read this value before with the very same local variables, and has written nothing since.
// Then it is in a loop that only another core's write can end.
bool spins(uint64_t value, void** frame) {
    Core& core = *running;
    if (core.reads.size() > MAX_REMEMBERED_READS || core.states.size() > MAX_REMEMBERED_READS) {
        core.reads.clear();
        core.states.clear();
    }
    const int64_t read[] = {recorder->latestOp, int64_t(value)};
    const uint64_t hash = hashOf(read, 2);
    if (core.reads.insert(hash).second) return false;
    const auto* locals = reinterpret_cast<const int64_t*>(frame);
    const auto* end = reinterpret_cast<const int64_t*>(core.stackEnd());
    if (core.states.insert(hash ^ hashOf(locals, end - locals)).second) return false;
    core.states.clear();
    return true;
}

void requirePresent(Allocation& allocation) {
    if (allocation.absent) suspend(Message("absent").number("allocation", allocation.number));
    allocation.absent = false;
}

void record(const char* call, Fields fields, void** frame) {
    if (!running) fail("illegal", "an instruction is issued outside a kernel; start a kernel with <<<blocks, ...>>>");
    const int64_t writes = recorder->gmWrites;
    recorder->record(call, fields, frame, running->stackEnd());
    if (recorder->gmWrites != writes && !running->states.empty()) running->states.clear();
}

}  // namespace

Block* block = &hostBlock;

bool inKernel() { return running; }

void issue(const char* call, Fields fields) {
    record(call, fields, static_cast<void**>(__builtin_frame_address(0)));
    if (recorder->full()) suspend(Message("calls"));
}

uint64_t ask(const char* call, Fields fields) {
    auto frame = static_cast<void**>(__builtin_frame_address(0));
    if (running) recorder->endWindow();
    record(call, fields, frame);
    const int64_t op = recorder->latestOp;
    const uint64_t value = suspend(Message("ask"));
    recorder->latestOp = op;
    if (spins(value, frame)) suspend(Message("spin"));
    return value;
}

void acquire(bool fresh) {
    if (!running) return;
    running->fresh |= fresh;
    recorder->endWindow();
    running->ahead = true;
    closeAllocations();
}

bool readSettled(const void* address, void* value, size_t bytes) {
    if (!running) return false;
    if (running->ahead) suspend(Message("calls"));  // now every write that comes before this read has been issued
    running->repeatedReads = address == running->repeatedAddress ? running->repeatedReads + 1 : 0;
    running->repeatedAddress = address;
    Allocation* allocation = allocationAt(address);
    if (!allocation || !allocation->holds(address, bytes)) return false;
    requirePresent(*allocation);
    if (std::exchange(running->fresh, false) || allocation->written) return false;
    if (running->repeatedReads > READS_BEFORE_DOUBT && running->repeatedReads % READS_BEFORE_DOUBT < 8) return false;
    memcpy(value, allocation->alwaysOpen + (static_cast<const uint8_t*>(address) - allocation->start), bytes);
    return true;
}

void admitPointer(Allocation& allocation) {
    if (running->ahead) suspend(Message("calls"));
    requirePresent(allocation);
    if (allocation.written) suspend(Message("pointer"));
    openAllocation(allocation);
}

void report(Message& message) {
    if (running) {
        suspend(message);
    } else {
        message.send();
    }
}

void fail(const char* kind, const char* message) {
    report(Message("fault").text("kind", kind).text("message", message).json("stack", described(unwound())));
    _exit(1);
}

bool registerKernel(const Kernel& kernel, bool forCube) {
    registry(forCube)[keyOf(kernel)] = kernel;
    return true;
}

void launch(const char* name, const Kernel& kernel, int64_t blocks, void* arguments) {
    if (running) fail("illegal", "a kernel cannot launch another kernel");
    const Kernel builds[] = {kernel, registry(true)[keyOf(kernel)]};
    Recorder launchRecorder;
    recorder = &launchRecorder;
    kernelArguments = arguments;
    stack_t hostSignalStack;
    sigaltstack(nullptr, &hostSignalStack);

    Message message("launch");
    message.text("name", name).number("blocks", blocks).json("stack", described(unwound()));
    message.number("vector_marks", builds[0].marks).number("cube_marks", builds[1].run ? int64_t(builds[1].marks) : -1);
    std::vector<Core*> cores;
    for (command = message.send(); command.values[0] == ADD_CORE; command = receive()) {
        cores.push_back(newCore(builds[command.values[1]], blocks, receive()));
    }
    while (command.values[0] == RESUME) resume(cores[command.values[1]]);

    running = nullptr;
    block = &hostBlock;
    sigaltstack(&hostSignalStack, nullptr);
    for (Core* core : cores) {
        munmap(core->mapping, MAPPED_BYTES);
        delete core;
    }
    endLaunch(command.values[1]);
}

int64_t chipConstant(const char* name) { return Message("constant").text("name", name).send().values[0]; }

void* argumentTensor(int place, int64_t bytes) {
    const Allocation* allocation = allocate(bytes, place);
    if (!allocation) fail("crash", "there is no memory for the kernel's tensors");
    return allocation->start;
}

void refuseArgument(const char* place, const char* problem) {
    report(Message("bad_argument").text("place", place).text("problem", problem));
    _exit(1);
}

}  // namespace npusim

namespace {

template <class T>
__attribute__((always_inline)) inline void store(T value, T* address, const char* type) {
    using namespace npusim;
    const auto* byte = reinterpret_cast<uint8_t*>(address);
    if (!running || (byte >= running->mapping && byte < running->stackEnd()) || !allocationAt(address)) {
        memcpy(address, &value, sizeof value);
        return;
    }
    int64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    issue("store_gm", {{"dst", Field::GLOBAL_WRITE, 0, reinterpret_cast<int64_t>(address), type},
                       {"bits", Field::WHOLE_NUMBER, 0, bits, nullptr},
                       {"past_cache", Field::INTEGER, 0, 0, nullptr}});
}

template <class T>
__attribute__((always_inline)) inline T load(const T* address, const char* type) {
    using namespace npusim;
    T value;
    if (!running || !allocationAt(address)) return *address;
    const Fields fields = {{"src", Field::GLOBAL_READ, 0, reinterpret_cast<int64_t>(address), type},
                           {"past_cache", Field::INTEGER, 0, 0, nullptr}};
    if (readSettled(address, &value, sizeof value)) return issue("load_gm", fields), value;
    return T(ask("load_gm", fields));
}

}  // namespace

// The build step turns a kernel's volatile loads, and its stores through plain pointers, into these calls.
extern "C" {
int8_t npusim_load_i8(const int8_t* address) { return load(address, "int8"); }
int16_t npusim_load_i16(const int16_t* address) { return load(address, "int16"); }
int32_t npusim_load_i32(const int32_t* address) { return load(address, "int32"); }
int64_t npusim_load_i64(const int64_t* address) { return load(address, "int64"); }
void npusim_store_i8(int8_t value, int8_t* address) { store(value, address, "int8"); }
void npusim_store_i16(int16_t value, int16_t* address) { store(value, address, "int16"); }
void npusim_store_i32(int32_t value, int32_t* address) { store(value, address, "int32"); }
void npusim_store_i64(int64_t value, int64_t* address) { store(value, address, "int64"); }
void npusim_store_half(_Float16 value, _Float16* address) { store(value, address, "fp16"); }
void npusim_store_float(float value, float* address) { store(value, address, "fp32"); }
void npusim_store_double(double value, double* address) { store(value, address, "int64"); }
}
