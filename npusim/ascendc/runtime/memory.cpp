#include "memory.h"

#include <link.h>
#include <sys/mman.h>

#include <cstring>
#include <map>

#include "channel.h"
#include "npusim/wire.h"

namespace npusim {
namespace {

// Unused addresses around each allocation, so that a pointer which has left one is not taken for the next.
constexpr int64_t GUARD_BYTES = 16 << 20;

int memoryFile = -1;
std::map<const uint8_t*, Allocation> allocations;  // by the start of the guard before each
std::vector<Allocation*> opened;

struct Constants {
    uintptr_t start, bytes;
    Allocation* copy;
};
std::vector<Constants> constants;

uint8_t* map(void* at, int64_t bytes, int protection, int flags, int file, int64_t offset) {
    void* start = mmap(at, bytes, protection, flags | MAP_NORESERVE, file, offset);
    return start == MAP_FAILED ? nullptr : static_cast<uint8_t*>(start);
}

}  // namespace

void useMemoryFile(int descriptor) { memoryFile = descriptor; }

void findConstants(uintptr_t base) {
    const auto visit = [](dl_phdr_info* library, size_t, void* base) {
        for (int i = 0; library->dlpi_addr == uintptr_t(base) && i < library->dlpi_phnum; ++i) {
            const auto& segment = library->dlpi_phdr[i];
            if (segment.p_type != PT_LOAD || segment.p_flags & PF_W) continue;
            constants.push_back({library->dlpi_addr + segment.p_vaddr, segment.p_memsz, nullptr});
        }
        return 0;
    };
    dl_iterate_phdr(visit, reinterpret_cast<void*>(base));
}

void* inGm(const void* address) {
    for (Constants& each : constants) {
        const uintptr_t offset = uintptr_t(address) - each.start;
        if (offset >= each.bytes) continue;
        if (!each.copy) {
            each.copy = allocate(each.bytes, FOR_CONSTANTS);
            if (!each.copy) fail("crash", "there is no memory for the kernel's constants");
            memcpy(each.copy->alwaysOpen, reinterpret_cast<void*>(each.start), each.bytes);
        }
        return each.copy->start + offset;
    }
    return const_cast<void*>(address);
}

void copyConstantsToGm() {
    for (const Constants& each : constants) inGm(reinterpret_cast<void*>(each.start));
}

Allocation* allocate(int64_t bytes, int place) {
    Message request("allocate");
    const Reply reply =
        request.number("bytes", bytes).number("place", place).json("stack", described(unwound())).send();
    const auto [number, offset, mappedBytes, absent] = reply.values;
    if (place >= 0) bytes = mappedBytes;  // only the simulator knows the size
    if (number < 0) return nullptr;
    uint8_t* guard = map(nullptr, mappedBytes + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!guard) return nullptr;
    const int both = PROT_READ | PROT_WRITE;
    uint8_t* start = map(guard + GUARD_BYTES, mappedBytes, both, MAP_SHARED | MAP_FIXED, memoryFile, offset);
    uint8_t* alwaysOpen = map(nullptr, mappedBytes, both, MAP_SHARED, memoryFile, offset);
    if (!start || !alwaysOpen) return nullptr;
    opened.push_back(&(allocations[guard] = {number, start, alwaysOpen, bytes, mappedBytes, true, false, absent != 0}));
    return opened.back();
}

// Its addresses stay reserved, so that a later use is recognised.
void release(Allocation& allocation) {
    Message("free").number("allocation", allocation.number).json("stack", described(unwound())).send();
    munmap(allocation.alwaysOpen, allocation.mappedBytes);
    mprotect(allocation.start, allocation.mappedBytes, PROT_NONE);
    allocation.mappedBytes = 0;
}

Allocation* allocationAt(const void* address) {
    const auto* byte = static_cast<const uint8_t*>(address);
    auto after = allocations.upper_bound(byte);
    if (after == allocations.begin()) return nullptr;
    Allocation& found = (--after)->second;
    return byte < found.start + found.bytes + GUARD_BYTES ? &found : nullptr;
}

void openAllocation(Allocation& allocation) {
    if (allocation.open) return;
    mprotect(allocation.start, allocation.mappedBytes, PROT_READ | PROT_WRITE);
    allocation.open = true;
    opened.push_back(&allocation);
}

void closeAllocations() {
    for (Allocation* allocation : opened) {
        mprotect(allocation->start, allocation->mappedBytes, PROT_NONE);
        allocation->open = false;
    }
    opened.clear();
}

void endLaunch(bool valuesComputed) {
    for (auto& [guard, allocation] : allocations) {
        allocation.absent |= allocation.written && !valuesComputed;
        allocation.written = false;
        openAllocation(allocation);
    }
}

}  // namespace npusim
