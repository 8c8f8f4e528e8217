#include <stdint.h>

__aicore__ int32_t doubled(int32_t value) { return 2 * value; }

// Sources for several chips often show such a function to the host.
#ifndef __CCE_AICORE__
__simd_vf__ inline void for_later_chips() { AscendC::Reg::MaskReg mask; }
#endif
