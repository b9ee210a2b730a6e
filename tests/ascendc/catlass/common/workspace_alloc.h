// A stand-in for the allocator that CATLASS's examples get from their caller.
#pragma once

#include "acl/acl.h"

inline uint8_t* g_catlassWorkspaceAlloc(size_t bytes) {
    void* device = nullptr;
    aclrtMalloc(&device, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    return static_cast<uint8_t*>(device);
}
