// GM. Its bytes lie in a file that the simulator maps too.
//
// A kernel may read GM through a plain pointer, and that must see what other cores have written by then. So GM is
// closed while kernels run. The first access faults, lets the simulator catch up, and opens that allocation.
#pragma once

#include <cstdint>

namespace npusim {

struct Allocation {
    int64_t number;
    uint8_t* start;       // as the program sees it
    uint8_t* alwaysOpen;  // the same bytes, for the runtime
    int64_t bytes;
    int64_t mappedBytes;
    bool open;
    bool written;  // by an instruction of this launch
    bool absent;   // its values do not exist, because the run is for timing alone

    bool holds(const void* address, int64_t count = 1) const {
        const int64_t offset = static_cast<const uint8_t*>(address) - start;
        return offset >= 0 && offset + count <= mappedBytes;
    }
};

void useMemoryFile(int descriptor);
// Notes where the library that is loaded at `base` has its constants, for `inGm`.
void findConstants(uintptr_t base);
// `place` is that of an entry of the config's `arguments`, or one of these. Returns null if there is no room.
constexpr int FROM_MALLOC = -1, FOR_CONSTANTS = -2;
Allocation* allocate(int64_t bytes, int place = FROM_MALLOC);
void release(Allocation& allocation);
// The allocation that this address is in or near, or null.
Allocation* allocationAt(const void* address);
void openAllocation(Allocation& allocation);
void closeAllocations();
void endLaunch(bool valuesComputed);

}  // namespace npusim
