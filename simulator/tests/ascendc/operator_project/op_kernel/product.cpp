// c = a b. Each vector core asks for its own part of the result.
#include "lib/matmul_intf.h"

using namespace AscendC;

__aicore__ inline GlobalTensor<float> At(GM_ADDR address, int64_t offset) {
  GlobalTensor<float> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(address) + offset);
  return tensor;
}

extern "C" __global__ __aicore__ void product(GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  const TCubeTiling& cube = data.cube;
  using Floats = MatmulType<TPosition::GM, CubeFormat::ND, float>;
  Matmul<Floats, Floats, Floats> library;
  TPipe pipe;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), library, &cube);
  if (GetBlockIdx() >= cube.usedCoreNum) return;
  const int32_t row = GetBlockIdx() % data.cores_down * cube.singleCoreM;
  const int32_t column = GetBlockIdx() / data.cores_down * cube.singleCoreN;
  library.SetTail(Std::min(cube.singleCoreM, cube.M - row), Std::min(cube.singleCoreN, cube.N - column));
  library.SetTensorA(At(a, row * cube.Ka));
  library.SetTensorB(At(b, column));
  while (library.Iterate()) library.GetTensorC(At(c, row * cube.N + column));
}
