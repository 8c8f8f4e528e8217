// Adds 1 to each element of `state`, and writes into `seen` what reached the kernel.
#include "echo_key.h"
#include "kernel_operator.h"
#include "kernel_operator_list_tensor_intf.h"

using namespace AscendC;

template <bool kHasBias, uint32_t kWidth>
__global__ __aicore__ void echo_all(GM_ADDR bias, GM_ADDR state, GM_ADDR lengths, GM_ADDR parts, GM_ADDR seen,
                                    GM_ADDR new_state, GM_ADDR workspace, GM_ADDR tiling) {
  if ASCEND_IS_AIC return;
  if (GetBlockIdx() != 0) return;
  GET_TILING_DATA(data, tiling);
  for (int64_t index = 0; index < data.state_count; ++index) {
    reinterpret_cast<__gm__ DTYPE_STATE_REF*>(new_state)[index] = reinterpret_cast<__gm__ DTYPE_STATE*>(state)[index] + 1;
  }
  const ListTensorDesc list(parts);
  const int64_t values[] = {
      kWidth,
      bias != nullptr,
      GetSubBlockNum(),
      data.tensors,
      data.inner.last_length,
      data.inner.pair[1],
      static_cast<int64_t>(data.factor * 2),
      *list.GetDataPtr<int32_t>(list.GetSize() - 1),
      data.cores,
  };
  for (int index = 0; index < 9; ++index) reinterpret_cast<__gm__ int64_t*>(seen)[index] = values[index];
}
