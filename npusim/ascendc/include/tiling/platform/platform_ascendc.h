// What tiling code may ask about the chip. The answers are those of the config's `hardware`.
#pragma once

#include "npusim/wire.h"

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, UB, L2 };
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B };

class PlatformAscendC {
public:
    uint32_t GetCoreNumAic() const { return npusim::chipConstant("cube_cores"); }
    uint32_t GetCoreNumAiv() const { return npusim::chipConstant("vector_cores"); }
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    SocVersion GetSocVersion() const { return SocVersion::ASCEND910B; }
    uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }

    void GetCoreMemSize(CoreMemType memory, uint64_t& bytes) const {
        constexpr const char* names[] = {"L0A", "L0B", "L0C", "L1", "UB", "L2"};
        bytes = npusim::chipConstant(names[int(memory)]);
    }
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr) {
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc
