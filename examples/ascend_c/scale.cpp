// Multiplies a vector by a number, one tile at a time. It has a planted race, which FIXED removes.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t kTile = 64;

template <HardEvent event>
__aicore__ inline void Order() {
  SetFlag<event>(EVENT_ID0);
  WaitFlag<event>(EVENT_ID0);
}

extern "C" __global__ __aicore__ void scale(GM_ADDR x, GM_ADDR out, uint32_t count, float factor) {
  GlobalTensor<float> source, target;
  source.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(x));
  target.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(out));
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, kTile * sizeof(float));
  LocalTensor<float> tile = buffer.Get<float>();

  for (uint32_t first = GetBlockIdx() * kTile; first < count; first += GetBlockNum() * kTile) {
    const uint32_t length = count - first < kTile ? count - first : kTile;
    const DataCopyExtParams copy{1, static_cast<uint32_t>(length * sizeof(float)), 0, 0, 0};
    DataCopyPad(tile, source[first], copy, DataCopyPadExtParams<float>{});
    Order<HardEvent::MTE2_V>();
    Muls(tile, tile, factor, length);
    Order<HardEvent::V_MTE3>();
    DataCopyPad(target[first], tile, copy);
#ifdef FIXED
    // Without this, the next tile can arrive before this one has left.
    Order<HardEvent::MTE3_MTE2>();
#endif
  }
}
