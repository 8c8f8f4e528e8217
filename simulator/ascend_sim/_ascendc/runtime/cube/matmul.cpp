// The calls of the Matmul library: their order of tiles, and what a client waits for.
#include <memory>
#include <optional>

#include "matmul_server.h"
#include "matmul_work.h"

namespace ascend_sim::matmul {
using namespace cube;
namespace {

using Wait = Output::Wait;

Progress& progress_of(Object& object) {
  std::deque<Progress>& all = core_state<std::deque<Progress>>();
  if (object.number == 0) {
    all.emplace_back();
    object.number = all.size();
  }
  return all[object.number - 1];
}

bool is_skipped(const Object& object) { return object.is_client == on_cube_core(); }

// Surrounds the work of a call. A client sends a message for it.
struct Message {
  explicit Message(const Object& object) {
    if (object.is_client) request.emplace();
  }

  std::optional<MatmulRequest> request;
};

void require_simulated(const Object& object) {
  const MatmulConfig& config = *object.config;
  if (config.enableMixDualMaster) unsupported("Matmul with enableMixDualMaster");
  if (config.intraBlockPartSum) unsupported("Matmul with intraBlockPartSum");
  if (config.isPartialOutput) unsupported("Matmul with isPartialOutput");
  if (config.isEnableChannelSplit) unsupported("Matmul with isEnableChannelSplit");
  if (config.bmmOutMode != SINGLE_BATCH) unsupported("Matmul with a bmmOutMode");
  const Matrix& left = object.inputs[kLeft];
  const Matrix& right = object.inputs[kRight];
  if (left.operand.type == Type::Int4) unsupported("Matmul of int4b_t");
  if (left.operand.type != right.operand.type) unsupported("Matmul of two different types");
  for (const CubeFormat format : {left.format, right.format}) {
    if (format != CubeFormat::ND && format != CubeFormat::NZ) unsupported("Matmul of a format other than ND and NZ");
  }
}

void require_ready(const Object& object) {
  if (!object.has_tiling) stop(Fault::BadParameter, "This Matmul has no tiling. Use REGIST_MATMUL_OBJ or Init first.");
  require_simulated(object);
  const TCubeTiling& tiling = object.tiling;
  const auto require_positive = [](const char* field, int32_t value) {
    if (value <= 0) stop(Fault::BadParameter, "The %s of Matmul is %d. It must be positive.", field, value);
  };
  require_positive("singleCoreM", tiling.singleCoreM);
  require_positive("singleCoreN", tiling.singleCoreN);
  require_positive("singleCoreK", tiling.singleCoreK);
  require_positive("baseM", tiling.baseM);
  require_positive("baseN", tiling.baseN);
  require_positive("baseK", tiling.baseK);

  const auto require_room = [](int64_t rows, int64_t columns, uint32_t bits, Space space) {
    if (uint64_t(rows * columns * bits / 8) <= size_of(space)) return;
    stop(Fault::OnChipOverflow, "The tiling of Matmul has a tile of %lld by %lld elements, which does not fit %s.",
         static_cast<long long>(rows), static_cast<long long>(columns), name_of(space));
  };
  require_room(tiling.baseM, tiling.baseK, object.inputs[kLeft].operand.bits, Space::L0A);
  require_room(tiling.baseK, tiling.baseN, object.inputs[kRight].operand.bits, Space::L0B);
  require_room(tiling.baseM, tiling.baseN, 32, Space::L0C);
}

Tile whole_result(const TCubeTiling& tiling) {
  return {0, 0, uint32_t(tiling.singleCoreM), uint32_t(tiling.singleCoreN)};
}

uint32_t count_tiles(const TCubeTiling& tiling) {
  return ceil_div(tiling.singleCoreM, tiling.baseM) * ceil_div(tiling.singleCoreN, tiling.baseN);
}

Tile tile_at(const Object& object, uint32_t number) {
  const TCubeTiling& tiling = object.tiling;
  const uint32_t down = ceil_div(tiling.singleCoreM, tiling.baseM);
  const uint32_t across = ceil_div(tiling.singleCoreN, tiling.baseN);
  if (object.config->scheduleType == ScheduleType::OUTER_PRODUCT) unsupported("the tiles of an OUTER_PRODUCT");
  if (down > 1 && across > 1) {
    if (tiling.iterateOrder < 0) unsupported("the order of tiles in a constant tiling of Matmul");
    if (tiling.stepM > 1 || tiling.stepN > 1) unsupported("the order of tiles with a stepM or stepN above 1");
  }
  const bool goes_down = tiling.iterateOrder != 1;
  const uint32_t row = (goes_down ? number % down : number / across) * tiling.baseM;
  const uint32_t column = (goes_down ? number / down : number % across) * tiling.baseN;
  return {row, column, std::min<uint32_t>(tiling.baseM, tiling.singleCoreM - row),
          std::min<uint32_t>(tiling.baseN, tiling.singleCoreN - column)};
}

// Returns where a tile starts if the tiles are stored one after another.
Address place_in_sequence(const Object& object, const Address& first, uint32_t number) {
  return first + int64_t{number} * object.tiling.baseM * object.tiling.baseN * (object.result.operand.bits / 8);
}

void require_new_input(Progress& progress, const char* call) {
  if (progress.next_tile != 0) unsupported("%s with no SetTensorA or SetTensorB since the last product", call);
}

void finish_request(const Object& object, Progress& progress, Wait wait) {
  if (!object.is_client) return;
  if (wait == Wait::Now) MatmulRequest::wait_for(MatmulRequest::ticket());
  if (wait == Wait::Later) progress.awaited.push_back(MatmulRequest::ticket());
}

// A result reaches UB through GM, with a copy on MTE2 that fills the whole tensor.
void copy_to_ub(const Output& output, Bytes from, size_t size, Instruction& copy) {
  Call{"Matmul"}.require_place("result", output.operand, {Space::UB});
  move_bytes(copy.write(output.operand.address, Shape{size}), from, size);
}

// Runs `work`, which gets the buffer that stands for a LocalTensor, or null. Then waits as the output says.
template <class Work>
void deliver(const Object& object, Progress& progress, const Output& output, Work work) {
  if (output.operand.address.space == Space::GM) {
    {
      const Message message(object);
      work(nullptr);
    }
    return finish_request(object, progress, output.wait);
  }
  if (output.operand.address.space == Space::None) stop(Fault::BadParameter, "The result of Matmul was never set.");
  if (!object.is_client || output.operand.address.space != Space::UB || output.atomic != 0)
    unsupported("Matmul with this kind of result in %s", name_of(output.operand.address.space));
  Buffer in_ub(output.count * output.operand.bits / 8);
  std::fill(in_ub.undefined.begin(), in_ub.undefined.end(), kUnspecified);
  {
    const Message message(object);
    work(&in_ub);
  }
  finish_request(object, progress, Wait::Now);
  {
    Instruction copy(Pipe::MTE2, "Matmul");
    copy_to_ub(output, in_ub.bytes(), in_ub.data.size(), copy);
  }
  if (output.wait == Wait::Now) order_pipes(Pipe::MTE2, Pipe::V);
}

// An asynchronous client computes all tiles at its first Iterate.
void fill_workspace(const Object& object, Progress& progress) {
  const Message message(object);
  progress.tiles_in_workspace.clear();
  progress.taken_from_workspace = 0;
  for (uint32_t number = 0; number < count_tiles(object.tiling); ++number) {
    Output output = {object.result.operand};
    output.operand.address = place_in_sequence(object, object.workspace, number);
    output.is_sequential = true;
    multiply(object, progress, tile_at(object, number), false);
    store(object, progress, output, nullptr);
    progress.tiles_in_workspace.push_back(MatmulRequest::ticket());
  }
}

}  // namespace

void connect(const void* system_workspace) {
  if (system_workspace != nullptr) return;
  stop(Fault::BadParameter,
       "REGIST_MATMUL_OBJ gets no system workspace, through which the cores would talk. Ask for "
       "GetLibApiWorkSpaceSize() bytes more on the host, and pass GetSysWorkSpacePtr().");
}

void start(Object& object, const TCubeTiling* tiling, const MatmulApiStaticTiling& fixed) {
  object.has_tiling = tiling != nullptr || fixed.singleCoreM > 0;
  object.tiling = tiling ? *tiling : TCubeTiling{};
  if (fixed.singleCoreM > 0) object.tiling.iterateOrder = -1;
#define TAKE_IF_FIXED(type, name) \
  if (fixed.name != -1) object.tiling.name = fixed.name;
  ASCEND_SIM_FIELDS_OF_TCubeTiling(TAKE_IF_FIXED);
#undef TAKE_IF_FIXED
  object.result_width = 0;
}

void set_original_shape(Object& object, int32_t m, int32_t n, int32_t left_k, int32_t right_k, int32_t result_width) {
  if (is_skipped(object)) return;
  const Message message(object);
  object.tiling.M = m;
  object.tiling.N = n;
  object.tiling.Ka = left_k;
  object.tiling.Kb = right_k;
  object.result_width = result_width;
}

void set_input(Object& object, Input input, const Operand& operand, uint32_t count, bool is_transposed) {
  if (is_skipped(object)) return;
  Matrix& matrix = object.inputs[input];
  if (is_transposed && !matrix.may_be_transposed)
    stop(Fault::BadParameter, "Matmul cannot transpose this matrix, because its MatmulType does not have ISTRANS.");
  if (input == kBias && object.has_tiling && object.tiling.isBias == 0)
    stop(Fault::BadParameter, "SetBias needs a tiling with isBias. Call EnableBias(true) on the host.");
  matrix.operand = operand;
  matrix.is_transposed = is_transposed;
  object.has_bias |= input == kBias;
  Progress& progress = progress_of(object);
  progress.next_tile = 0;

  const Space space = operand.address.space;
  if (space == Space::GM || space == Space::None) return;
  if (space != Space::UB) unsupported("Matmul of a matrix in %s", name_of(space));
  // A matrix in UB leaves for GM at once.
  order_pipes(Pipe::V, Pipe::MTE3);
  Instruction copy(Pipe::MTE3, "Matmul");
  const size_t size = count * operand.bits / 8;
  progress.staged[input] = Buffer(size);
  move_bytes(progress.staged[input].bytes(), copy.read(operand.address, Shape{size}), size);
}

bool iterate(Object& object, bool adds_to_earlier, bool is_synchronous) {
  if (is_skipped(object)) return false;
  require_ready(object);
  Progress& progress = progress_of(object);
  if (progress.next_tile >= count_tiles(object.tiling)) return false;
  const uint32_t number = progress.next_tile++;
  progress.was_synchronous = is_synchronous;
  if (object.is_client && !is_synchronous && object.workspace.space != Space::None) {
    if (adds_to_earlier) unsupported("an asynchronous Iterate with enPartialSum and a workspace");
    if (number == 0) fill_workspace(object, progress);
    return true;
  }
  const Message message(object);
  multiply(object, progress, tile_at(object, number), adds_to_earlier);
  return true;
}

Address take_tile_in_workspace(Object& object) {
  Progress& progress = progress_of(object);
  if (progress.tiles_in_workspace.empty())
    stop(Fault::Deadlock, "GetTensorC waits for a tile in the workspace, but no Iterate<false> has left one there.");
  MatmulRequest::wait_for(progress.tiles_in_workspace.front());
  progress.tiles_in_workspace.pop_front();
  return place_in_sequence(object, object.workspace, progress.taken_from_workspace++);
}

void take_tile(Object& object, const Output& output) {
  if (is_skipped(object)) return;
  Progress& progress = progress_of(object);
  if (progress.tile.rows == 0) stop(Fault::BadParameter, "GetTensorC has no tile to give. Call Iterate first.");
  const bool is_in_ub = output.operand.address.space == Space::UB;
  if (!object.is_client || progress.was_synchronous || (!is_in_ub && object.workspace.space == Space::None))
    return deliver(object, progress, output, [&](Buffer* in_ub) { store(object, progress, output, in_ub); });

  if (!is_in_ub) unsupported("GetTensorC into GM after an asynchronous Iterate with a workspace");
  const Address tile = take_tile_in_workspace(object);
  const size_t size = output.count * output.operand.bits / 8;
  {
    Instruction copy(Pipe::MTE2, "GetTensorC");
    copy_to_ub(output, copy.read(tile, Shape{size}), size, copy);
  }
  if (output.wait == Wait::Now) order_pipes(Pipe::MTE2, Pipe::V);
}

void iterate_all(Object& object, const Output& output, bool is_only_a_message) {
  if (is_skipped(object)) return;
  Progress& progress = progress_of(object);
  progress.was_synchronous = output.wait == Wait::Now;
  if (is_only_a_message) {
    Message{object};
    return finish_request(object, progress, progress.was_synchronous ? Wait::Now : Wait::Later);
  }
  require_ready(object);
  require_new_input(progress, "IterateAll");
  progress.next_tile = count_tiles(object.tiling);
  deliver(object, progress, output, [&](Buffer* in_ub) {
    for (uint32_t number = 0; number < (output.is_sequential ? progress.next_tile : 1); ++number) {
      Output part = output;
      part.operand.address = place_in_sequence(object, output.operand.address, number);
      multiply(object, progress, output.is_sequential ? tile_at(object, number) : whole_result(object.tiling), false);
      store(object, progress, part, in_ub);
    }
  });
}

void iterate_batch(Object& object, const Output& output, const Batch& batch) {
  if (is_skipped(object)) return;
  require_ready(object);
  const TCubeTiling& tiling = object.tiling;
  const auto [lefts, rights] = batch.counts;
  const uint32_t count = std::max(lefts, rights);
  if (object.inputs[kLeft].layout == LayoutMode::NONE)
    stop(Fault::BadParameter, "IterateBatch needs a MatmulType with a LayoutMode.");
  if (lefts == 0 || rights == 0 || count % lefts != 0 || count % rights != 0)
    stop(Fault::BadParameter, "IterateBatch has %u and %u matrices. One count must divide the other.", lefts, rights);
  if (output.is_sequential) unsupported("IterateBatch with enSequentialWrite");
  if (object.inputs[kLeft].layout != LayoutMode::NORMAL) {
    const int32_t groups = std::max(tiling.ALayoutInfoG, tiling.BLayoutInfoG);
    if (tiling.CLayoutInfoG != groups) unsupported("IterateBatch with a sum over the axis G");
    if (tiling.ALayoutInfoN != tiling.BLayoutInfoN || tiling.ALayoutInfoB != tiling.BLayoutInfoB)
      unsupported("IterateBatch that repeats a matrix along the axis B or N");
  }
  Progress& progress = progress_of(object);
  progress.was_synchronous = output.wait == Wait::Now;
  deliver(object, progress, output, [&](Buffer* in_ub) {
    for (uint32_t index = 0; index < count; ++index) {
      const Member member = {&batch, {index / (count / batch.counts[0]), index / (count / batch.counts[1]), index}};
      multiply(object, progress, whole_result(tiling), false, member);
      store(object, progress, output, in_ub, member);
    }
  });
}

void wait(Object& object, const char* call) {
  if (is_skipped(object)) return;
  std::deque<uint32_t>& awaited = progress_of(object).awaited;
  if (awaited.empty()) {
    stop(Fault::Deadlock, "%s has nothing to wait for. It needs an asynchronous call that asks to be waited for.",
         call);
  }
  MatmulRequest::wait_for(awaited.front());
  awaited.pop_front();
}

void end(Object& object) {
  if (!is_skipped(object) && progress_of(object).was_synchronous) Message{object};
}

}  // namespace ascend_sim::matmul
