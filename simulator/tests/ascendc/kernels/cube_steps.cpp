// Runs a list of calls that a test gives as numbers. cube_steps.py makes the list.
#include "kernel_operator.h"

using namespace AscendC;

enum Action : int64_t {
  kPut,
  kGet,
  kGetMarks,
  kNdToNz,
  kNzToNd,
  kCopyToTable,
  kCopyCountToTable,
  kFill,
  kLoad,
  kLoadFromGm,
  kLoadSquares,
  kLoadSparse,
  kLoad3d,
  kLoad3dAsSet,
  kLoad3dPacked,
  kSetImage,
  kSetPadding,
  kSetRepeats,
  kSetBoundary,
  kMmad,
  kMmadWithBias,
  kMmadSparse,
  kSetHf32,
  kFixpipe,
  kFixpipeNz,
  kFixpipeToL1,
  kFixpipeWithScales,
  kCopyResult,
  kSetMatrices,
  kSetScale,
  kSetScales,
  kAddAtomically,
};

struct Place {
  int64_t position, offset;
};

struct Step {
  Action action;
  int64_t types;  // Chooses a line of run_step.
  Place dst, src, third, fourth;
  int64_t n[20];
};

struct Memory {
  GM_ADDR in;
  GM_ADDR out;
};

template <class T>
__aicore__ LocalTensor<T> local(Place place) {
  return LocalTensor<T>(static_cast<TPosition>(place.position), place.offset, 0);
}

template <class T>
__aicore__ GlobalTensor<T> global(GM_ADDR base, Place place) {
  GlobalTensor<uint8_t> tensor;
  tensor.SetGlobalBuffer(base);
  return tensor[place.offset].template ReinterpretCast<T>();
}

// No call reaches every memory. So the tests ask the machine itself for the bytes, or for their marks.
[[clang::no_sanitize("thread", "coverage")]] void move(ascend_sim::Address dst, ascend_sim::Address src, uint64_t size,
                                                       bool marks) {
  ascend_sim::Instruction copy(ascend_sim::Pipe::MTE2, "move");
  const ascend_sim::Bytes from = copy.read(src, ascend_sim::Shape{size});
  const ascend_sim::Bytes to = copy.write(dst, ascend_sim::Shape{size});
  for (uint64_t index = 0; index < size; ++index) {
    to.data[index] = marks ? from.undefined[index] : from.data[index];
    to.undefined[index] = 0;
  }
}

constexpr IsResetLoad3dConfig kAsSet = {false, false};

template <class T>
__aicore__ void load_3d(const Step& step) {
  const int64_t* n = step.n;
  const uint8_t padding[4] = {uint8_t(n[15]), uint8_t(n[16]), uint8_t(n[17]), uint8_t(n[18])};
  const LoadData3DParamsV2<T> params(padding, n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7], n[8], n[9], n[10], n[11],
                                     n[12], n[13], false, T(int(n[14])));
  if (step.action == kLoad3d) return LoadData(local<T>(step.dst), local<T>(step.src), params);
  LoadData<T, kAsSet>(local<T>(step.dst), local<T>(step.src), params);
}

// The source has elements of the type From, and the destination of the type To.
template <class To, class From>
__aicore__ void run_step_as(const Step& step, Memory memory) {
  const int64_t* n = step.n;
  const LocalTensor<To> dst = local<To>(step.dst);
  const LocalTensor<From> src = local<From>(step.src);
  const LocalTensor<From> same = local<From>(step.dst);
  const GlobalTensor<To> out = global<To>(memory.out, step.dst);
  const GlobalTensor<From> in = global<From>(memory.in, step.src);
  const LoadData2DParams load(n[0], n[1], n[2], 0, n[3], n[4], n[5]);
  MmadParams mmad(n[0], n[1], n[2], n[3], n[4], n[5]);
  mmad.kDirectionAlign = n[6];
  mmad.isBias = n[7];
  const FixpipeParamsV220 fix(n[0], n[1], n[2], n[3], n[4], QuantMode_t(n[5]), n[6], n[7], n[8], n[9], n[10], n[11]);
  switch (step.action) {
    case kPut:
      return move(dst.address(), in.address(), n[0], false);
    case kGet:
      return move(out.address(), src.address(), n[0], false);
    case kGetMarks:
      return move(out.address(), src.address(), n[0], true);
    case kNdToNz:
      return DataCopy(same, in, Nd2NzParams(n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7]));
    case kNzToNd:
      return DataCopy(out, local<To>(step.src), Nz2NdParamsFull(n[0], n[1], n[2], n[3], n[4], n[5], n[6]));
    case kCopyToTable:
      return DataCopy(dst, src, DataCopyParams(n[0], n[1], 0, 0));
    case kCopyCountToTable:
      return DataCopy(same, src, n[0]);
    case kFill:
      return InitConstValue(dst, InitConstValueParams<To>(n[0], n[1], n[2], To(int(n[3]))));
    case kLoad:
      return LoadData(same, src, load);
    case kLoadFromGm:
      return LoadData(same, in, load);
    case kLoadSquares:
      return LoadDataWithTranspose(same, src, LoadData2dTransposeParams(n[0], n[1], n[2], n[3], n[4], n[5]));
    case kLoadSparse:
      return LoadDataWithSparse(same, src, local<uint8_t>(step.third), load);
    case kLoad3d:
    case kLoad3dAsSet:
      return load_3d<From>(step);
    case kLoad3dPacked:
      return LoadData(same, src, LoadData3DParamsV2Pro(n[0], false, false, false, false, false, n[1], n[2]));
    case kSetImage: {
      const uint8_t padding[4] = {uint8_t(n[2]), uint8_t(n[3]), uint8_t(n[4]), uint8_t(n[5])};
      return SetFmatrix(n[0], n[1], padding, FmatrixMode::FMATRIX_LEFT);
    }
    case kSetPadding:
      return SetLoadDataPaddingValue(From(int(n[0])));
    case kSetRepeats:
      return SetLoadDataRepeat(LoadDataRepeatParam(n[0], n[1], n[2]));
    case kSetBoundary:
      return SetLoadDataBoundary(n[0]);
    case kMmad:
      return Mmad(dst, src, local<From>(step.third), mmad);
    case kMmadWithBias:
      return Mmad(dst, src, local<From>(step.third), local<To>(step.fourth), mmad);
    case kMmadSparse:
      return MmadWithSparse(dst, src, local<From>(step.third), mmad);
    case kSetHf32:
      SetHF32Mode(n[0] ? HF32Mode::ENABLE : HF32Mode::DISABLE);
      return SetHF32TransMode(n[1] ? HF32TransMode::NEAREST_ZERO : HF32TransMode::NEAREST_EVEN);
    case kFixpipe:
      return Fixpipe(out, src, fix);
    case kFixpipeNz:
      return Fixpipe<To, From, CFG_NZ>(out, src, fix);
    case kFixpipeToL1:
      if (step.third.position != 0) return Fixpipe(dst, src, local<uint64_t>(step.third), fix);
      return Fixpipe(dst, src, fix);
    case kFixpipeWithScales:
      return Fixpipe(out, src, local<uint64_t>(step.third), fix);
    case kCopyResult:
      return DataCopy(out, src, DataCopyCO12DstParams(n[0], n[1], n[2], n[3], QuantMode_t(n[4]), n[5], n[6], n[7]));
    case kSetMatrices:
      return SetFixpipeNz2ndFlag(n[0], n[1], n[2]);
    case kSetScale:
      return SetFixpipePreQuantFlag(n[0]);
    case kSetScales:
      return SetFixPipeConfig(local<uint64_t>(step.dst), n[0] == 1);
    case kAddAtomically:
      if (n[0] == 2) return SetAtomicType<float>();
      return n[0] == 1 ? SetAtomicAdd<float>() : SetAtomicNone();
  }
}

// In the order of TYPES in cube_steps.py.
__aicore__ void run_step(const Step& step, Memory memory) {
  switch (step.types) {
    case 0:
      return run_step_as<float, float>(step, memory);
    case 1:
      return run_step_as<float, half>(step, memory);
    case 2:
      return run_step_as<float, bfloat16_t>(step, memory);
    case 3:
      return run_step_as<int32_t, int8_t>(step, memory);
    case 4:
      return run_step_as<int32_t, int4b_t>(step, memory);
    case 5:
      return run_step_as<int32_t, int32_t>(step, memory);
    case 6:
      return run_step_as<half, float>(step, memory);
    case 7:
      return run_step_as<bfloat16_t, float>(step, memory);
    case 8:
      return run_step_as<int8_t, float>(step, memory);
    case 9:
      return run_step_as<uint8_t, float>(step, memory);
    case 10:
      return run_step_as<half, int32_t>(step, memory);
    case 11:
      return run_step_as<int8_t, int32_t>(step, memory);
  }
}

__aicore__ void run_steps(GM_ADDR steps, uint32_t count, Memory memory) {
  for (uint32_t index = 0; index < count; ++index) {
    run_step(reinterpret_cast<__gm__ Step*>(steps)[index], memory);
    PipeBarrier<PIPE_ALL>();
  }
}

extern "C" __global__ __cube__ void on_cube(GM_ADDR steps, uint32_t count, GM_ADDR in, GM_ADDR out) {
  run_steps(steps, count, {in, out});
}

extern "C" __global__ __vector__ void on_vector(GM_ADDR steps, uint32_t count, GM_ADDR in, GM_ADDR out) {
  run_steps(steps, count, {in, out});
}
