// Uses of the Matmul library. Each kernel takes the same arguments, and `how` chooses among its lines.
#include "lib/matmul_intf.h"

using namespace AscendC;

template <class T, CubeFormat format = CubeFormat::ND, LayoutMode layout = LayoutMode::NONE>
using InGm = MatmulType<TPosition::GM, format, T, true, layout>;

template <class T>
GlobalTensor<T> global(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

#define ARGUMENTS GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR more, TCubeTiling tiling, int how
// Only the first vector core of the block goes on. No message really passes, so any pointer serves as the workspace.
#define CONNECT(product)                         \
  TPipe pipe;                                    \
  REGIST_MATMUL_OBJ(&pipe, c, product, &tiling); \
  if (GetSubBlockIdx() != 0) return

// The bits of `how` transpose A, transpose B, and add a bias. The rest is enAtomic.
extern "C" __global__ __aicore__ void whole(ARGUMENTS) {
  Matmul<InGm<half>, InGm<half>, InGm<float>> product;
  CONNECT(product);
  product.SetTensorA(global<half>(a), how & 1);
  product.SetTensorB(global<half>(b), how & 2);
  if (how & 4) product.SetBias(global<float>(more));  // sets the bias
  product.IterateAll(global<float>(c), how >> 3);     // multiplies all
  product.End();
}

// The cube core multiplies a corner of two NZ matrices.
extern "C" __global__ __aicore__ void fractals(ARGUMENTS) {
  MatmulImpl<InGm<float, CubeFormat::NZ>, InGm<float, CubeFormat::NZ>, InGm<bfloat16_t, CubeFormat::NZ>> product;
  product.Init(&tiling);
  product.SetOrgShape(32, 32, 16, 16);
  product.SetSingleShape(20, 32, 12);
  product.SetTensorA(global<float>(a));
  product.SetTensorB(global<float>(b), how);
  product.IterateAll(global<bfloat16_t>(c));
}

extern "C" __global__ __aicore__ void scaled(ARGUMENTS) {
  MatmulImpl<InGm<int8_t>, InGm<int8_t>, InGm<half>, InGm<int32_t>> product;
  product.Init(&tiling);
  if (how == 1) product.SetQuantScalar(0x3f000000);
  if (how == 2) product.SetQuantVector(global<uint64_t>(more));
  product.SetTensorA(global<int8_t>(a));
  product.SetTensorB(global<int8_t>(b));
  product.IterateAll(global<half>(c));  // scales
}

// Adds two products in L0C. The second takes the next 16 columns of A, and the next 16 rows of B.
extern "C" __global__ __aicore__ void in_two_steps(ARGUMENTS) {
  MatmulImpl<InGm<half>, InGm<half>, InGm<float>> product;
  product.Init(&tiling);
  product.SetTail(-1, -1, 16);
  for (int step = 0; step < 2; ++step) {
    product.SetTensorA(global<half>(a)[16 * step]);
    product.SetTensorB(global<half>(b)[16 * step * tiling.N]);
    product.Iterate(step != 0);
  }
  product.GetTensorC(global<float>(c));
}

// Takes A from UB, and each tile into UB. `c` gets them one after another. With `how`, they pass through `more`.
extern "C" __global__ __aicore__ void tiles(ARGUMENTS) {
  Matmul<MatmulType<TPosition::VECOUT, CubeFormat::ND, half>, InGm<half>,
         MatmulType<TPosition::VECIN, CubeFormat::ND, float>>
      product;
  CONNECT(product);
  const LocalTensor<half> left(TPosition::VECOUT, 1024, tiling.M * tiling.Ka);
  const LocalTensor<float> tile(TPosition::VECIN, 0, 256);
  DataCopy(left, global<half>(a), left.GetSize());
  PipeBarrier<PIPE_ALL>();
  if (how) product.SetWorkspace(global<float>(more));
  product.SetTensorA(left);
  product.SetTensorB(global<half>(b));
  for (int count = 0; how ? product.Iterate<false>() : product.Iterate(); ++count) {
    product.GetTensorC(tile, 0, true);
    Muls(tile, tile, 2, 256);
    PipeBarrier<PIPE_ALL>();
    DataCopy(global<float>(c)[256 * count], tile, 256);
    PipeBarrier<PIPE_ALL>();
  }
}

// The scores of four query heads with two key heads.
extern "C" __global__ __aicore__ void heads(ARGUMENTS) {
  using Heads = InGm<half, CubeFormat::ND, LayoutMode::BSNGD>;
  Matmul<Heads, Heads, InGm<float, CubeFormat::ND, LayoutMode::BNGS1S2>> product;
  CONNECT(product);
  product.SetTensorA(global<half>(a));
  product.SetTensorB(global<half>(b), true);
  product.IterateBatch<false, true>(global<float>(c), 4 * how, 2 * how, false);
  product.WaitIterateBatch();
}

// Copies A to `more`, multiplies it twice, and reads the first result back. Each `how` but 0 leaves something out.
extern "C" __global__ __aicore__ void asynchronous(ARGUMENTS) {
  Matmul<InGm<half>, InGm<half>, InGm<float>> product;
  CONNECT(product);
  const LocalTensor<half> left(TPosition::VECIN, 0, 256);
  const LocalTensor<float> result(TPosition::VECIN, 512, 256);
  DataCopy(left, global<half>(a), 256);
  PipeBarrier<PIPE_ALL>();
  DataCopy(global<half>(more), left, 256);
  for (int turn = 0; turn < 2; ++turn) {
    product.SetTensorA(global<half>(more));
    product.SetTensorB(global<half>(b));
    product.IterateAll<false>(global<float>(c)[256 * turn], 0, false, how != 3);  // asks
  }
  if (how != 1) product.WaitIterateAll();  // waits
  PipeBarrier<PIPE_ALL>();
  DataCopy(result, global<float>(c)[how == 2 ? 256 : 0], 256);  // reads back
  product.WaitIterateAll();
}
