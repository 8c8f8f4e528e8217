// Adds two vectors, with two planted faults. docs/tutorial-ascend-c.md finds and fixes them.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t kTile = 64;

extern "C" __global__ __aicore__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR out, uint32_t count) {
  GlobalTensor<float> xGm, yGm, outGm;
  xGm.SetGlobalBuffer((__gm__ float*)x);
  yGm.SetGlobalBuffer((__gm__ float*)y);
  outGm.SetGlobalBuffer((__gm__ float*)out);
  TPipe pipe;
  TQue<TPosition::VECIN, 1> inputs;
  TQue<TPosition::VECOUT, 1> sums;
  pipe.InitBuffer(inputs, 2, 2 * kTile * sizeof(float));
  pipe.InitBuffer(sums, 2, kTile * sizeof(float));

  for (uint32_t first = GetBlockIdx() * kTile; first < count; first += GetBlockNum() * kTile) {
    const uint32_t length = kTile;
    const DataCopyExtParams copy{1, uint32_t(length * sizeof(float)), 0, 0, 0};

    LocalTensor<float> both = inputs.AllocTensor<float>();
    DataCopyPad(both, xGm[first], copy, {});
    DataCopyPad(both[kTile], yGm[first], copy, {});
    inputs.EnQue(both);

    both = inputs.DeQue<float>();
    LocalTensor<float> sum = sums.AllocTensor<float>();
    Add(sum, both, both[kTile], length);
    inputs.FreeTensor(both);

    DataCopyPad(outGm[first], sum, copy);
    sums.FreeTensor(sum);
  }
}
