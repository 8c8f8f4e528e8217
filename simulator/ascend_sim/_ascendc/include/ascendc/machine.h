// The checked machine, as the calls of Ascend C see it.
//
// A call runs at once, in program order. It tells the machine which bytes it reads and writes, and on which pipe.
// The machine decides whether a device could have run it in another order, and gives the call the bytes to work on.
//
//   Instruction add(Pipe::V, "Add");
//   Bytes source = add.read(source_address, Shape{size});
//   Bytes result = add.write(result_address, Shape{size});
//   ... compute result.data, and result.undefined, from source ...
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

namespace ascend_sim {

// Memory ------------------------------------------------------------------------------------------------------------

// BT is the bias table, and FB the buffer of Fixpipe's parameters. None is the space of a tensor that was never set.
enum class Space : uint8_t { None, GM, UB, L1, L0A, L0B, L0C, BT, FB };

// A place in memory, and the buffer that it was derived from. To index a tensor, change only `at`.
struct Address {
  Space space = Space::None;
  uint64_t at = 0;      // In GM, a host address. On the chip, an offset into the space.
  uint64_t begin = 0;   // In GM, the pointer that the tensor was made from. On the chip, where its buffer starts.
  uint64_t end = 0;     // On the chip, where its buffer ends; 0 means the end of the space. Not used in GM.
  bool is_raw = false;  // It comes from a raw pointer, which auto-sync does not see.
};

// The bytes of an operand: runs of `run` bytes, repeated along up to three axes. Strides are in bytes, start to start.
struct Shape {
  struct Axis {
    uint64_t count = 1;
    int64_t stride = 0;
  };
  uint64_t run = 0;
  Axis inner = {};
  Axis middle = {};
  Axis outer = {};
};

// The bytes of a vector operand: `count` repeats of eight blocks of 32 bytes. Strides are in blocks.
struct Repeats {
  uint64_t count = 0;
  uint32_t block_stride = 1;
  uint32_t repeat_stride = 8;
  uint32_t byte_masks[8] = {};  // Bit i of entry b is set if byte i of block b takes part.
};

// Why a byte is undefined; 0 means that it is defined. A result gets the bitwise OR of the bytes that it comes from.
enum Undefined : uint8_t {
  kNeverWrittenOnChip = 1,
  kNeverWrittenInGm = 2,
  kUnspecified = 4,      // The API gives the byte no value: padding, or what a call leaves in its scratch buffer.
  kAlreadyReported = 8,  // The byte comes from an access that is a finding itself.
};

// An operand's first byte. Both arrays are indexed with the operand's own strides, and last as long as the instruction.
// Whoever writes data[i] must also write undefined[i].
struct Bytes {
  uint8_t* data;
  uint8_t* undefined;
};

const char* name_of(Space space);
uint64_t size_of(Space space);

// Returns a pointer that the kernel may use, as GetPhyAddr does. On the chip, its low 32 bits are the offset.
void* pointer_to(const Address& address);

// Returns a pointer to one element, for `tensor(index)`. An access through it counts as one through the tensor.
void* reference_to(const Address& address);

// Says that the kernel has placed a tensor by hand. Its size reserves nothing, so it may grow into unused memory.
void place_by_hand(const Address& buffer);

// Returns the address of a raw pointer. A small integer that was cast to a pointer is an offset into `expected`.
Address address_of(const volatile void* pointer, Space expected);

// Instructions ------------------------------------------------------------------------------------------------------

// The numbers are those of pipe_t.
enum class Pipe : uint8_t { S = 0, V = 1, M = 2, MTE1 = 3, MTE2 = 4, MTE3 = 5, ALL = 6, FIX = 10 };

namespace machine {
struct OpenInstruction;
}

// One instruction on one pipe of the running core. Its reads and writes never race with each other.
// They are checked for bounds and races here. Alignment, parameters and overlap are for the caller to check.
class Instruction {
 public:
  Instruction(Pipe pipe, const char* call);  // `call` is a string literal, such as "DataCopy".
  ~Instruction();
  Instruction(const Instruction&) = delete;

  // Each may be called many times. On the chip, the result points into the space itself, so pieces can be declared
  // one by one. In GM, use each result only for its own shape. A write to GM obeys SetAtomicAdd and its like by itself.
  Bytes read(const Address& address, const Shape& shape);
  Bytes write(const Address& address, const Shape& shape);  // On the chip, this also serves to read and then write.
  Bytes read(const Address& address, const Repeats& repeats);
  Bytes write(const Address& address, const Repeats& repeats);

  // Says that this instruction needs no barrier after earlier ones of its pipe, as for a large Mmad. Call it first.
  void follow_own_pipe();

  // Says that this instruction reads one operand and then writes one, and that their places and `variety` alone decide
  // the result. An exact repeat of such a copy needs no barrier. Call it first.
  void mark_as_plain_copy(uint64_t variety = 0);

  // Applies the unit flag (0, 2 or 3) of an Mmad or a Fixpipe to its operand in L0C. Call it before read and write.
  void use_unit_flag(const Address& address, const Shape& shape, int unit_flag);

 private:
  machine::OpenInstruction* open_;
};

// GetValue and SetValue, in any space. Reading undefined bytes is a finding, unless the value is discarded.
void read_scalar(const Address& address, void* value, size_t size);
void write_scalar(const Address& address, const void* value, size_t size);

// Synchronisation that a call does inside itself. Neither uses one of the kernel's flags.
void order_pipes(Pipe from, Pipe to);
void order_within(Pipe pipe);

// The running core --------------------------------------------------------------------------------------------------

bool on_cube_core();

void* core_storage(const void* key, void* (*make)(), void (*drop)(void*));

// Returns the running core's own State, such as its mask register. Each launch starts with State{}.
// Use it in the runtime only, and not in a header that kernels include.
template <class State>
State& core_state() {
  static char key;
  const auto make = []() -> void* { return new State{}; };
  const auto drop = [](void* state) { delete static_cast<State*>(state); };
  return *static_cast<State*>(core_storage(&key, make, drop));
}

// Findings ----------------------------------------------------------------------------------------------------------

enum class Fault : uint8_t {
  OutOfBounds,
  UndefinedValue,
  Race,
  OnChipOverflow,
  PipeRace,
  Deadlock,
  UnpairedFlag,
  MisalignedAccess,
  BadParameter,
  QueueMisuse,
  SharedCacheLine,
  Assertion,
  Crash,
  Hang,
  Unsupported,
};

// Each takes whole sentences, in the format of printf. The machine adds the core and the kernel's line.
// One kind is recorded once for each chain of calls.

// Records a finding. The kernel goes on.
[[gnu::format(printf, 2, 3)]] void report(Fault kind, const char* format, ...);

// Records a finding and ends the launch. No destructor runs.
[[noreturn, gnu::format(printf, 2, 3)]] void stop(Fault kind, const char* format, ...);

// Ends the launch as inconclusive. Give only the name of what is missing, such as "Sort32 of half".
[[noreturn, gnu::format(printf, 1, 2)]] void unsupported(const char* format, ...);

// Reports undefined bytes that a call uses as an address, an index or a count. `use` is like "an offset of Gather".
void require_defined(const uint8_t* undefined, size_t size, const char* use);

}  // namespace ascend_sim
