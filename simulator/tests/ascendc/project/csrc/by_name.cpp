struct Tiling {
  int32_t index;
};

extern "C" __global__ __aicore__ void add_step(__gm__ int32_t* data, Tiling tiling, float steps, __gm__ int32_t* workspace) {
  *workspace = data[tiling.index] + STEP * steps;
}
