// The types and settings of the Matmul library. Most settings change only how fast a device is, so nothing reads them.
#pragma once

#include "language.h"
#include "library_tilings.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR, ROW_MAJOR = ND };
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };

enum IterateMode : uint8_t {
  ITERATE_MODE_NORMAL = 1,
  ITERATE_MODE_ALL = 2,
  ITERATE_MODE_BATCH = 4,
  ITERATE_MODE_N_BATCH = 8,
  ITERATE_MODE_DEFAULT = 255,
};

// Kernels initialise this with designators, so the fields are in the vendor's order.
struct MatmulConfig {
  bool doNorm, doBasicBlock, doMultiDataLoad;
  uint32_t basicM, basicN, basicK;
  bool intrinsicsCheck, isNBatch, enVecND2NZ, doSpecialBasicBlock;
  uint32_t doMTE2Preload, singleCoreM, singleCoreN, singleCoreK, stepM, stepN, baseMN, singleCoreMN;
  bool enUnitFlag = true, isPerTensor, hasAntiQuantOffset, doIBShareNorm, doSpecialMDL, enableInit = true;
  BatchMode batchMode;
  bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true;
  bool enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
  uint8_t iterateMode = ITERATE_MODE_DEFAULT;
  bool enableReuse = true, enableUBReuse, enableL1CacheUB, intraBlockPartSum;
  IterateOrder iterateOrder = IterateOrder::UNDEF;
  ScheduleType scheduleType;
  bool enableDoubleCache, isBiasBatch = true, enableStaticPadZeros, isPartialOutput, enableMixDualMaster;
  bool isA2B2Shared, isEnableChannelSplit, enableKdimReorderLoad, isCO1Shared;
  uint32_t sharedCO1BufferSize;
  BatchOutMode bmmOutMode;
  bool enableL1BankConflictOptimise, enableRelu;
};

constexpr MatmulConfig GetNormalConfig(bool = false, bool = false, bool = false, BatchMode = {}, bool = true,
                                       IterateOrder order = IterateOrder::UNDEF, ScheduleType schedule = {},
                                       bool = true, bool has_two_masters = false, BatchOutMode batch_output = {}) {
  return {.doNorm = true,
          .iterateOrder = order,
          .scheduleType = schedule,
          .enableMixDualMaster = has_two_masters,
          .bmmOutMode = batch_output};
}

constexpr MatmulConfig GetMDLConfig(bool = false, bool = false, uint32_t = 0, bool = false, bool = false, bool = false,
                                    bool = false, bool = true, bool = true, bool = false, bool has_two_masters = false,
                                    bool = false, bool = false) {
  return {.doMultiDataLoad = true, .enableMixDualMaster = has_two_masters};
}

constexpr MatmulConfig GetSpecialMDLConfig(bool = false, bool = false, uint32_t = 0, bool = false, bool = false,
                                           bool = false) {
  return {.doSpecialMDL = true};
}

constexpr MatmulConfig GetBasicConfig(uint32_t m, uint32_t n, uint32_t k, bool = false, bool = false, BatchMode = {}) {
  return {.doBasicBlock = true, .basicM = m, .basicN = n, .basicK = k};
}

constexpr MatmulConfig GetIBShareNormConfig(bool = false, bool = false, bool = false, BatchMode = {}, bool = false,
                                            bool = true) {
  return {.doIBShareNorm = true};
}

constexpr MatmulConfig CFG_NORM = GetNormalConfig();
constexpr MatmulConfig CFG_MDL = GetMDLConfig();
constexpr MatmulConfig CFG_IBSHARE_NORM = GetIBShareNormConfig();
constexpr MatmulConfig MM_CFG_BB = GetBasicConfig(128, 128, 128);

// The parts that GetMMConfig takes, in any order.

struct MatmulShapeParams {
  uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;

  constexpr void add_to(MatmulConfig& config) const {
    config.singleCoreM = singleCoreM;
    config.singleCoreN = singleCoreN;
    config.singleCoreK = singleCoreK;
    config.basicM = basicM;
    config.basicN = basicN;
    config.basicK = basicK;
  }
};

struct MatmulQuantParams {
  bool isPerTensor, hasAntiQuantOffset;

  constexpr void add_to(MatmulConfig&) const {}
};

struct MatmulBatchParams {
  bool isNBatch;
  BatchMode batchMode;
  bool isBiasBatch = true;
  BatchOutMode bmmOutMode;

  constexpr void add_to(MatmulConfig& config) const {
    config.isBiasBatch = isBiasBatch;
    config.bmmOutMode = bmmOutMode;
  }
};

struct MatmulFuncParams {
  bool intrinsicsCheck, enVecND2NZ, enableDoubleCache, enableL1CacheUB;
  uint32_t doMTE2Preload;
  IterateOrder iterateOrder;
  ScheduleType scheduleType;
  bool enableReuse = true, enableUBReuse, isPartialOutput, isA2B2Shared, isEnableChannelSplit;
  bool enableKdimReorderLoad, enableL1BankConflictOptimise, enableRelu;

  constexpr void add_to(MatmulConfig& config) const {
    config.iterateOrder = iterateOrder;
    config.scheduleType = scheduleType;
    config.isPartialOutput = isPartialOutput;
    config.isEnableChannelSplit = isEnableChannelSplit;
    config.enableRelu = enableRelu;
  }
};

struct MatmulBiasParams {
  bool enableSetBias = true;

  constexpr void add_to(MatmulConfig& config) const { config.enableSetBias = enableSetBias; }
};

template <MatmulConfigMode mode, class... Parts>
constexpr MatmulConfig GetMMConfig(const Parts&... parts) {
  constexpr MatmulConfig kByMode[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
  MatmulConfig config = kByMode[static_cast<int>(mode)];
  (parts.add_to(config), ...);
  return config;
}

// A tiling that is known when the kernel is compiled. A field of -1 is taken from the tiling that the host gives.
#define ASCEND_SIM_FIELD(type, name) type name = -1;
struct MatmulApiStaticTiling {
  ASCEND_SIM_FIELDS_OF_TCubeTiling(ASCEND_SIM_FIELD);
  MatmulConfig cfg = CFG_NORM;
};
#undef ASCEND_SIM_FIELD

namespace AscendC {

template <TPosition position, CubeFormat stored_as, class Element, bool may_be_transposed = false,
          LayoutMode batches = LayoutMode::NONE, bool is_shared = false, TPosition source = TPosition::GM>
struct MatmulType {
  using T = Element;
  static constexpr TPosition pos = position;
  static constexpr CubeFormat format = stored_as;
  static constexpr bool isTrans = may_be_transposed;
  static constexpr LayoutMode layout = batches;
  static constexpr bool ibShare = is_shared;
  static constexpr TPosition srcPos = source;
};

template <auto copy_out = nullptr, auto copy_left = nullptr, auto copy_right = nullptr>
struct MatmulCallBackFunc {};

// With all six sizes, the host's tiling is not needed. The vendor's function then also chooses the order of the
// tiles, and here that stays -1.
template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t = 0) {
  MatmulApiStaticTiling tiling;
  tiling.cfg = config;
  if (config.basicM == 0 || config.basicN == 0 || config.basicK == 0) return tiling;
  tiling.baseM = config.basicM;
  tiling.baseN = config.basicN;
  tiling.baseK = config.basicK;
  tiling.isBias = config.enableSetBias;
  if (config.singleCoreM == 0 || config.singleCoreN == 0 || config.singleCoreK == 0) return tiling;
  tiling.M = tiling.singleCoreM = config.singleCoreM;
  tiling.N = tiling.singleCoreN = config.singleCoreN;
  tiling.Ka = tiling.Kb = tiling.singleCoreK = config.singleCoreK;
  return tiling;
}

}  // namespace AscendC
