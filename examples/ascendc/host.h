// What the examples' `main` functions share: tensors on the device, and a check of a result.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"

// Values from -1 to 1.
inline std::vector<half> RandomValues(size_t count) {
    std::vector<half> values(count);
    for (half& value : values) value = rand() % 2001 / 1000.0f - 1;
    return values;
}

inline uint8_t* Allocate(size_t bytes) {
    void* device = nullptr;
    aclrtMalloc(&device, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    return static_cast<uint8_t*>(device);
}

inline uint8_t* Upload(const std::vector<half>& values) {
    const size_t bytes = values.size() * sizeof(half);
    void* device = nullptr;
    aclrtMalloc(&device, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(device, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
    return static_cast<uint8_t*>(device);
}

inline std::vector<half> Download(const uint8_t* device, size_t count) {
    std::vector<half> values(count);
    aclrtMemcpy(values.data(), count * sizeof(half), device, count * sizeof(half), ACL_MEMCPY_DEVICE_TO_HOST);
    return values;
}

// The relative RMS error of some elements. A NaN fails.
class Check {
public:
    void Add(double got, double wanted) {
        errors += (got - wanted) * (got - wanted);
        squares += wanted * wanted;
    }

    int ExitStatus() const {
        const double error = std::sqrt(errors / squares);
        printf("%s: the RMS error is %.3f%%\n", error < 0.002 ? "passed" : "FAILED", 100 * error);
        return error < 0.002 ? 0 : 1;
    }

private:
    double errors = 0, squares = 0;
};
