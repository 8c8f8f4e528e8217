// What tiling code asks about the chip.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>

#include "acl/services.h"

namespace fe {
// There is one chip, so this holds nothing.
class PlatFormInfos {};
}  // namespace fe

enum class NpuArch : uint32_t {
  DAV_1001 = 1001,
  DAV_2002 = 2002,
  DAV_2201 = 2201,
  DAV_3002 = 3002,
  DAV_3003 = 3003,
  DAV_3113 = 3113,
  DAV_3510 = 3510,
  DAV_5102 = 5102,
  DAV_RESV = 0xffff,
};

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };

// The A2 and the A3 both report ASCEND910B.
enum class SocVersion {
  ASCEND910,
  ASCEND910B,
  ASCEND310P,
  ASCEND310B,
  ASCEND950,
  ASCEND910_95 = ASCEND950,
  ASCEND910_55,
  ASCEND910_93,
  RESERVED_VERSION = 99999,
};

class PlatformAscendC {
 public:
  explicit PlatformAscendC(fe::PlatFormInfos*) {}

  SocVersion GetSocVersion() const { return SocVersion::ASCEND910B; }
  NpuArch GetCurNpuArch() const { return NpuArch::DAV_2201; }
  uint32_t GetCoreNumAic() const { return ascend_sim_cube_cores(); }
  uint32_t GetCoreNumAiv() const { return 2 * GetCoreNumAic(); }
  uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
  uint32_t GetCoreNumVector() const { return 0; }
  uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }

  // Returns how many blocks it takes to give `slices` pieces of work a vector core each.
  uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
    if (cube_cores == 0 || vector_cores == 0 || cube_cores > vector_cores) return slices;
    const uint32_t vectors_per_block = vector_cores / cube_cores;
    return (slices + vectors_per_block - 1) / vectors_per_block;
  }
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
    return CalcTschNumBlocks(slices, cube_cores, vector_cores);
  }

  // A device reports UB and L1 without the 256 bytes that it keeps for itself.
  void GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const {
    constexpr uint64_t kKiB = 1024;
    switch (memory) {
      case CoreMemType::UB: bytes = 192 * kKiB - 256; break;
      case CoreMemType::L1: bytes = 512 * kKiB - 256; break;
      case CoreMemType::L0_A:
      case CoreMemType::L0_B: bytes = 64 * kKiB; break;
      case CoreMemType::L0_C: bytes = 128 * kKiB; break;
      case CoreMemType::BT: bytes = 1 * kKiB; break;
      case CoreMemType::FB: bytes = 2 * kKiB; break;
      // These differ between the chips. The values are those of the 910B4, which has the least.
      case CoreMemType::L2: bytes = 96 * kKiB * kKiB; break;
      case CoreMemType::HBM: bytes = 32 * kKiB * kKiB * kKiB; break;
      case CoreMemType::RESERVED: bytes = 0; break;
    }
  }
};

class PlatformAscendCManager {
 public:
  // The chip is always the simulated one, whatever name is given.
  static PlatformAscendC* GetInstance(const char* = nullptr) {
    static PlatformAscendC platform(nullptr);
    return &platform;
  }
};

}  // namespace platform_ascendc
