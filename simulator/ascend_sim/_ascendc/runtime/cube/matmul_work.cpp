#include "matmul_work.h"

#include "matmul_server.h"

namespace ascend_sim::matmul {
using namespace cube;
namespace {

constexpr const char* kName = "Matmul";
constexpr const char* kRoles[] = {"left matrix", "right matrix", "bias"};

// The sizes that a layout of batches interleaves with the rows of one matrix.
struct Interleaving {
  int64_t batches, heads, width;
};

// Auto-sync does not see what the library reads and writes.
Address inside_library(Address address, int64_t offset) {
  address.is_raw = true;
  return address + offset;
}

// Sets the pitch and the start of a matrix in a batch. `stored` has the sizes of the whole matrix.
void place_in_batch(StoredMatrix& stored, LayoutMode layout, Interleaving sizes, int64_t index, int64_t stride) {
  const bool is_interleaved = layout == LayoutMode::BSNGD || layout == LayoutMode::SBNGD;
  if (stored.strip_width != 0 && is_interleaved) stop(Fault::BadParameter, "A batch in BSNGD or SBNGD must be ND.");
  if (is_interleaved && (sizes.heads <= 0 || sizes.width <= 0))
    stop(Fault::BadParameter, "The tiling of IterateBatch has no layout. Call SetALayout and its like on the host.");
  int64_t start = 0;
  if (layout == LayoutMode::BSNGD) {
    stored.pitch = sizes.heads * sizes.width;
    start = index / sizes.heads * stored.rows * sizes.heads * stored.columns;
    start += index % sizes.heads * (stride ? stride : stored.columns);
  } else if (layout == LayoutMode::SBNGD) {
    stored.pitch = sizes.batches * sizes.heads * sizes.width;
    start = index * (stride ? stride : stored.columns);
  } else if (stored.strip_width != 0) {
    start = index * round_up(stored.rows, kRows) * round_up(stored.columns, stored.strip_width);
  } else {
    start = index * (stride ? stride : int64_t{stored.rows} * stored.columns);
  }
  stored.start = start * stored.element_size;
}

void narrow_to(StoredMatrix& stored, uint32_t row, uint32_t column, uint32_t rows, uint32_t columns) {
  if (stored.strip_width != 0 && column % stored.strip_width != 0)
    unsupported("a tile of Matmul that starts inside a fractal of an NZ matrix");
  stored.start += stored.offset(row, column);
  stored.rows = rows;
  stored.columns = columns;
}

// Returns the part of an input that a tile needs.
StoredMatrix part_of_input(const Object& object, Input input, bool lines_are_rows, const Tile& tile,
                           const Member& member) {
  const TCubeTiling& tiling = object.tiling;
  const Matrix& matrix = object.inputs[input];
  const bool is_left = input == kLeft;
  const uint32_t size = matrix.operand.bits / 8;
  const bool is_nz = matrix.format == CubeFormat::NZ;

  uint32_t single[] = {uint32_t(is_left ? tiling.singleCoreM : tiling.singleCoreN), uint32_t(tiling.singleCoreK)};
  int32_t original[] = {is_left ? tiling.M : tiling.N, is_left ? tiling.Ka : tiling.Kb};
  if (!lines_are_rows) {
    std::swap(single[0], single[1]);
    std::swap(original[0], original[1]);
  }
  const int32_t* whole = member.batch ? reinterpret_cast<const int32_t*>(single) : original;
  StoredMatrix stored = {size, is_nz ? kBlock / size : 0, is_nz ? round_up(whole[0], kRows) : whole[1], single[0],
                         single[1]};
  if (member.batch) {
    const Interleaving of_left = {tiling.ALayoutInfoB, tiling.ALayoutInfoN * tiling.ALayoutInfoG, tiling.ALayoutInfoD};
    const Interleaving of_right = {tiling.BLayoutInfoB, tiling.BLayoutInfoN * tiling.BLayoutInfoG, tiling.BLayoutInfoD};
    place_in_batch(stored, matrix.layout, is_left ? of_left : of_right, member.indices[input],
                   member.batch->strides[input]);
  }

  const uint32_t first = is_left ? tile.row : tile.column;
  const uint32_t lines = is_left ? tile.rows : tile.columns;
  if (lines_are_rows) {
    narrow_to(stored, first, 0, lines, stored.columns);
  } else {
    narrow_to(stored, 0, first, stored.rows, lines);
  }
  return stored;
}

StoredMatrix part_of_result(const Object& object, const Tile& tile, const Output& output, const Member& member) {
  const TCubeTiling& tiling = object.tiling;
  const CubeFormat format = object.result.format;
  const uint32_t size = object.result.operand.bits / 8;
  const uint32_t strip_width = format == CubeFormat::NZ ? std::max(kRows, kBlock / size) : 0;
  const auto aligned = [&](uint32_t width) {
    return format == CubeFormat::ND_ALIGN ? round_up(width, kBlock / size) : width;
  };
  if (output.is_sequential)
    return {size, strip_width, strip_width ? round_up(tile.rows, kRows) : aligned(tile.columns), tile.rows,
            tile.columns};

  const uint32_t width = aligned(object.result_width != 0 ? object.result_width : tiling.N);
  StoredMatrix stored = {size, strip_width, strip_width ? tiling.M : width, uint32_t(tiling.singleCoreM),
                         aligned(tiling.singleCoreN)};
  if (member.batch) {
    const Interleaving sizes = {tiling.CLayoutInfoB, tiling.CLayoutInfoN * tiling.CLayoutInfoG,
                                aligned(tiling.CLayoutInfoS2)};
    place_in_batch(stored, object.result.layout, sizes, member.indices[2], 0);
  }
  narrow_to(stored, tile.row, tile.column, tile.rows, tile.columns);
  return stored;
}

void require_inside(const Buffer& buffer, const StoredMatrix& stored, const char* role) {
  if (stored.end() <= static_cast<int64_t>(buffer.data.size())) return;
  stop(Fault::OutOfBounds, "The %s of Matmul needs %lld bytes, but its LocalTensor has %zu.", role,
       static_cast<long long>(stored.end()), buffer.data.size());
}

Bytes read_input(Instruction& reading, const Object& object, Progress& progress, Input input,
                 const StoredMatrix& stored) {
  const Address& address = object.inputs[input].operand.address;
  if (address.space == Space::None) stop(Fault::BadParameter, "The %s of Matmul was never set.", kRoles[input]);
  if (address.space == Space::GM) return reading.read(inside_library(address, stored.start), stored.shape());
  require_inside(progress.staged[input], stored, kRoles[input]);
  return progress.staged[input].bytes() + stored.start;
}

// Returns the bias of a tile's columns, in the type of the sums.
Buffer read_bias(Instruction& reading, const Object& object, Progress& progress, const Tile& tile,
                 const Member& member) {
  const Operand& bias = object.inputs[kBias].operand;
  const uint32_t size = bias.bits / 8;
  const int64_t row = object.config->isBiasBatch ? member.indices[2] : 0;
  const StoredMatrix stored = {size, 0, 0, 1, tile.columns, (row * object.tiling.singleCoreN + tile.column) * size};
  const Bytes from = read_input(reading, object, progress, kBias, stored);
  Buffer wide(round_up(tile.columns, kRows) * 4);
  if (size == 4) {
    move_bytes(wide.bytes(), from, tile.columns * 4);
    return wide;
  }
  if (bias.type != Type::Half) stop(Fault::BadParameter, "The bias of Matmul cannot be %s.", name_of(bias.type));
  widen_halves(wide.bytes(), from, tile.columns);
  return wide;
}

Conversion conversion_of(const Object& object) {
  const bool is_integer = object.inputs[kLeft].operand.type == Type::Int8;
  const Type from = is_integer ? Type::Int32 : Type::Float;
  const Type to = object.result.operand.type;
  QuantMode_t mode = NoQuant;
  if (to == Type::Half) mode = is_integer ? DEQF16 : F322F16;
  if (to == Type::BFloat16) mode = F322BF16;
  if (to == Type::Int8) mode = is_integer ? REQ8 : QF322B8_PRE;
  if (check_mode({kName}, mode, from, to) != Scaling::None && !object.has_scale)
    stop(Fault::BadParameter, "Matmul needs a scale to give %s. Call SetQuantScalar or SetQuantVector.", name_of(to));
  Conversion conversion = {mode, from, object.config->enableRelu};
  std::fill_n(conversion.scales, kRows, object.scale);
  return conversion;
}

}  // namespace

void multiply(const Object& object, Progress& progress, const Tile& tile, bool adds_to_earlier, const Member& member) {
  if (adds_to_earlier && (progress.tile.rows != tile.rows || progress.tile.columns != tile.columns))
    stop(Fault::BadParameter, "Iterate with enPartialSum has no earlier result of its size to add to.");
  if (!adds_to_earlier) progress.sums = Buffer(size_t{round_up(tile.rows, kRows)} * round_up(tile.columns, kRows) * 4);
  progress.tile = tile;

  Instruction reading(object.is_client ? kServerPipe : Pipe::MTE2, kName);
  reading.follow_own_pipe();
  Buffer fractals[2];
  Factor factors[2];
  for (const Input input : {kLeft, kRight}) {
    const bool lines_are_rows = (input == kLeft) != object.inputs[input].is_transposed;
    const StoredMatrix stored = part_of_input(object, input, lines_are_rows, tile, member);
    const Bytes from = read_input(reading, object, progress, input, stored);
    factors[input] = to_factor(fractals[input], from, stored, lines_are_rows);
  }
  const Start start = adds_to_earlier ? Start::Result : object.has_bias ? Start::Bias : Start::Zero;
  Buffer bias = start == Start::Bias ? read_bias(reading, object, progress, tile, member) : Buffer();
  const FloatPrecision hf32 =
      object.hf32_ties_to_zero ? FloatPrecision::Hf32TiesToZero : FloatPrecision::Hf32TiesToEven;
  compute({object.inputs[kLeft].operand.type, factors[kLeft], factors[kRight], uint32_t(object.tiling.singleCoreK),
           object.uses_hf32 ? hf32 : FloatPrecision::Full, start, bias.bytes(), progress.sums.bytes()});
}

void store(const Object& object, Progress& progress, const Output& output, Buffer* in_ub, const Member& member) {
  const Tile& tile = progress.tile;
  const StoredMatrix stored = part_of_result(object, tile, output, member);
  const Conversion conversion = conversion_of(object);
  Call{kName}.require_range("enAtomic", output.atomic, 0, 3);
  Call{kName}.require_disjoint(stored.shape());
  if (in_ub != nullptr) require_inside(*in_ub, stored, "result");
  if (!object.is_client) order_pipes(Pipe::MTE2, Pipe::FIX);
  if (output.atomic != 0) {
    set_atomic_type(object.result.operand.type);
    set_atomic_kind(static_cast<AtomicKind>(output.atomic));
  }
  {
    Instruction writing(object.is_client ? kServerPipe : Pipe::FIX, kName);
    writing.follow_own_pipe();
    const bool has_scales = object.scales.address.space != Space::None;
    Bytes scales = {};
    if (has_scales)
      scales = writing.read(inside_library(object.scales.address, tile.column * 8), Shape{tile.columns * 8});
    const Bytes to = in_ub != nullptr
                         ? in_ub->bytes() + stored.start
                         : writing.write(inside_library(output.operand.address, stored.start), stored.shape());
    store_sums(to, stored, progress.sums.bytes(), conversion, has_scales ? &scales : nullptr);
  }
  if (output.atomic != 0) set_atomic_kind(AtomicKind::None);
}

}  // namespace ascend_sim::matmul
