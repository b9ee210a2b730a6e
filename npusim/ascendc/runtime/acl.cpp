#include "acl/acl.h"

#include <cstdlib>
#include <cstring>
#include <set>

#include "channel.h"
#include "memory.h"
#include "npusim/wire.h"

using namespace npusim;

namespace {

std::set<void*> hostBlocks;
int handle;  // streams and contexts all point here

// The allocation that the host is about to use, or null for its own memory.
Allocation* checked(const char* call, const void* address, size_t bytes) {
    Allocation* allocation = allocationAt(address);
    if (!allocation || !bytes) return nullptr;
    const int64_t offset = static_cast<const uint8_t*>(address) - allocation->start;
    if (offset < 0 || bytes > size_t(allocation->bytes) || offset + int64_t(bytes) > allocation->bytes ||
        !allocation->mappedBytes) {
        Message message("host_overrun");
        message.text("call", call).number("allocation", allocation->number).number("offset", offset);
        message.number("bytes", bytes).json("stack", described(unwound())).send();
    }
    return allocation;
}

void noteWrite(Allocation* allocation, size_t bytes) {
    if (allocation && int64_t(bytes) == allocation->bytes) allocation->absent = false;
}

aclError give(void** pointer, void* value) {
    *pointer = value;
    return value ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}

}  // namespace

aclError aclInit(const char*) { return ACL_SUCCESS; }
aclError aclFinalize() { return ACL_SUCCESS; }
const char* aclGetRecentErrMsg() { return ""; }
const char* aclrtGetSocName() { return "Ascend910B"; }
aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
aclError aclrtCreateContext(aclrtContext* context, int32_t) { return give(context, &handle); }
aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
aclError aclrtCreateStream(aclrtStream* stream) { return give(stream, &handle); }
aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
aclError aclrtDestroyStreamForce(aclrtStream) { return ACL_SUCCESS; }
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream, int32_t) { return ACL_SUCCESS; }
aclError aclrtStreamWaitEvent(aclrtStream, aclrtEvent) { return ACL_SUCCESS; }
aclError aclrtGetCurrentContext(aclrtContext* context) { return give(context, &handle); }
aclError aclrtGetHardwareSyncAddr(void** address) { return give(address, &handle); }

int rtGetC2cCtrlAddr(uint64_t* address, uint32_t* bytes) {
    *address = reinterpret_cast<uint64_t>(&handle);
    *bytes = sizeof handle;
    return ACL_SUCCESS;
}

aclError aclrtGetRunMode(aclrtRunMode* mode) {
    *mode = ACL_HOST;
    return ACL_SUCCESS;
}

aclError aclrtGetDevice(int32_t* device) {
    *device = 0;
    return ACL_SUCCESS;
}

aclError aclrtGetDeviceCount(uint32_t* count) {
    *count = 1;
    return ACL_SUCCESS;
}

aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value) {
    *value = chipConstant(attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM ? "vector_cores" : "cube_cores");
    return ACL_SUCCESS;
}

aclError aclrtCreateEvent(aclrtEvent* event) { return give(event, new int64_t(0)); }
aclError aclrtSynchronizeEvent(aclrtEvent) { return ACL_SUCCESS; }

aclError aclrtDestroyEvent(aclrtEvent event) {
    delete static_cast<int64_t*>(event);
    return ACL_SUCCESS;
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream) {
    *static_cast<int64_t*>(event) = chipConstant("now_ns");
    return ACL_SUCCESS;
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
    *milliseconds = (*static_cast<int64_t*>(end) - *static_cast<int64_t*>(start)) / 1e6;
    return ACL_SUCCESS;
}

aclError aclrtMalloc(void** pointer, size_t bytes, aclrtMemMallocPolicy) {
    if (!bytes) return ACL_ERROR_INVALID_PARAM;
    const Allocation* allocation = allocate(bytes);
    return give(pointer, allocation ? allocation->start : nullptr);
}

aclError aclrtMallocAlign32(void** pointer, size_t bytes, aclrtMemMallocPolicy policy) {
    return aclrtMalloc(pointer, bytes, policy);
}

aclError aclrtMallocHost(void** pointer, size_t bytes) {
    return give(pointer, *hostBlocks.insert(malloc(bytes)).first);
}

aclError aclrtFree(void* pointer) {
    Allocation* allocation = allocationAt(pointer);
    if (!allocation || allocation->start != pointer || !allocation->mappedBytes) return ACL_ERROR_INVALID_PARAM;
    release(*allocation);
    return ACL_SUCCESS;
}

aclError aclrtFreeHost(void* pointer) {
    if (!hostBlocks.erase(pointer)) return ACL_ERROR_INVALID_PARAM;
    free(pointer);
    return ACL_SUCCESS;
}

aclError aclrtMemcpy(void* dst, size_t roomBytes, const void* src, size_t bytes, aclrtMemcpyKind) {
    if (bytes > roomBytes) return ACL_ERROR_INVALID_PARAM;
    const Allocation* source = checked("aclrtMemcpy", src, bytes);
    Allocation* destination = checked("aclrtMemcpy", dst, bytes);
    const bool absent = source && source->absent;
    noteWrite(destination, bytes);
    if (absent && destination) destination->absent = true;
    if (absent && !destination) Message("host_read").number("allocation", source->number).send();
    memmove(dst, src, bytes);
    return ACL_SUCCESS;
}

aclError aclrtMemcpyAsync(void* dst, size_t roomBytes, const void* src, size_t bytes, aclrtMemcpyKind kind,
                          aclrtStream) {
    return aclrtMemcpy(dst, roomBytes, src, bytes, kind);
}

aclError aclrtMemset(void* dst, size_t roomBytes, int32_t value, size_t bytes) {
    if (bytes > roomBytes) return ACL_ERROR_INVALID_PARAM;
    noteWrite(checked("aclrtMemset", dst, bytes), bytes);
    memset(dst, value, bytes);
    return ACL_SUCCESS;
}

aclError aclrtMemsetAsync(void* dst, size_t roomBytes, int32_t value, size_t bytes, aclrtStream) {
    return aclrtMemset(dst, roomBytes, value, bytes);
}

size_t aclDataTypeSize(aclDataType type) {
    constexpr size_t sizes[] = {4, 2, 1, 4, 1, 0, 2, 2, 4, 8, 8, 8, 1};
    return type == ACL_BF16 ? 2 : type >= ACL_FLOAT && type <= ACL_BOOL ? sizes[type] : 0;
}

float aclFloat16ToFloat(aclFloat16 value) { return __builtin_bit_cast(_Float16, value); }
aclFloat16 aclFloatToFloat16(float value) { return __builtin_bit_cast(aclFloat16, _Float16(value)); }
