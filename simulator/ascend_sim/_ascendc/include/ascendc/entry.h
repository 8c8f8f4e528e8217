// Joins a kernel to its launches. The build puts this header before every source file.
//
// After preprocessing, the build rewrites each __global__ function and each <<<>>> into uses of what is here.
// A source is compiled three times: for the host, for the vector core and for the cube core.
// A kernel's signature, which includes its template arguments, is what identifies it in all three.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <type_traits>

// These survive preprocessing as words that the build looks for.
#define __global__ ascend_sim_global
#define __vector__ ascend_sim_cores(0, 1)
#define __cube__ ascend_sim_cores(1, 0)
#define __mix__(cubes, vectors) ascend_sim_cores(cubes, vectors)
#define __aicore__ ascend_sim_aicore
#define __simd_vf__ ascend_sim_aicore  // This is for later chips, but host code must be able to skip it.
#define __simd_callee__ ascend_sim_aicore
#define __host__ ascend_sim_host
#define __aicpu__ ascend_sim_aicpu
#define KERNEL_TASK_TYPE_DEFAULT(type) ascend_sim_task_type(type)
#define KERNEL_TASK_TYPE(key, type) ascend_sim_task_type(type)

// The vendor's compiler knows these with no header.
#define __gm__
#define __schedmode__(mode)
#define __kfc_workspace__
using half = _Float16;
struct bfloat16_t;

namespace ascend_sim {
// A launch runs a kernel's body by its address. A plain call of the kernel, on a core, ends here.
[[noreturn]] void unsupported(const char* format, ...);
}  // namespace ascend_sim

namespace ascend_sim::entry {

// The type of a kernel's parameter, or of an argument of a launch.
struct Type {
  char kind;  // 'p'ointer, 'b'ool, 'i'nteger, 'u'nsigned, 'f'loat, or 's'truct
  uint32_t size;
  uint32_t offset;  // Where the value lies among all the arguments, if they are packed as in a struct.
};

template <class T>
constexpr char kind_of() {
  if constexpr (std::is_pointer_v<T> || __is_same(T, decltype(nullptr))) return 'p';
  else if constexpr (__is_same(T, bool)) return 'b';
  else if constexpr (__is_floating_point(T)) return 'f';
  else if constexpr (std::is_signed_v<T> || __is_enum(T)) return 'i';
  else if constexpr (__is_unsigned(T)) return 'u';
  else return 's';
}

template <class... T>
struct Layout {
  Type types[sizeof...(T) + 1] = {};

  constexpr Layout() {
    uint32_t end = 0;
    uint32_t index = 0;
    (append(index++, kind_of<T>(), sizeof(T), alignof(T), end), ...);
  }

  constexpr void append(uint32_t index, char kind, uint32_t size, uint32_t alignment, uint32_t& end) {
    const uint32_t offset = (end + alignment - 1) / alignment * alignment;
    types[index] = {kind, size, offset};
    end = offset + size;
  }
};

template <class... T>
inline constexpr Layout<T...> kLayout{};

// On a core ---------------------------------------------------------------------------------------------------------

// A kernel that was compiled for one kind of core. The linker gathers these in one section.
struct alignas(64) Kernel {
  const char* signature;
  uint64_t number;  // Which __global__ function of the source it is, from 0.
  void (*run)(void* arguments);
  const Type* parameters;
  uint64_t parameter_count;
};

template <class Index, Index... indices>
struct Indices {};

// Calls a kernel's body with the packed arguments.
template <auto body, class... T>
struct Unpacker {
  template <size_t... index>
  __attribute__((no_sanitize("thread", "coverage"))) static void call(char* arguments, Indices<size_t, index...>) {
    body(*reinterpret_cast<T*>(arguments + kLayout<T...>.types[index].offset)...);
  }

  static void run(void* arguments) {
    call(static_cast<char*>(arguments), __make_integer_seq<Indices, size_t, sizeof...(T)>{});
  }
};

template <auto body, class... T>
constexpr Kernel describe(void (*)(T...), const char* signature, uint64_t number) {
  return {signature, number, &Unpacker<body, T...>::run, kLayout<T...>.types, sizeof...(T)};
}

// Says whether to compile a kernel's body. `wanted` is the signature of one variant of a template,
// "*" for every variant, or "" for the kernels that are not templates.
template <size_t size, size_t wanted_size>
constexpr bool is_wanted(const char (&signature)[size], const char (&wanted)[wanted_size]) {
  const bool is_template = signature[size - 2] == ']';
  if (wanted_size == 1) return !is_template;
  if (wanted[0] == '*') return is_template;
  return size == wanted_size && __builtin_memcmp(signature, wanted, size) == 0;
}

// On the host -------------------------------------------------------------------------------------------------------

extern "C" {
// Notes the kernel and the arguments of this thread's next launch.
// `kernel` is a signature, or a plain name for ACLRT_LAUNCH_KERNEL.
void ascend_sim_stage(const char* unit, const char* kernel, const Type* types, const void* const* values, size_t count);
// Launches what was staged.
void ascend_sim_fire(uint32_t blocks);
// Reports the call of a function that was not built. `library` is any address in the caller's library.
uint64_t ascend_sim_missing(const char* function, const void* library);
}

// On the host, the body of a function that only cores run is a call of this.
[[noreturn]] inline void not_for_the_host(const char* function) {
  ascend_sim_missing(function, function);
  __builtin_trap();
}

// On the host, a kernel's body is a call of this.
template <class... T>
void stage(const char* unit, const char* kernel, T... arguments) {
  const void* const values[] = {&arguments..., nullptr};
  ascend_sim_stage(unit, kernel, kLayout<T...>.types, values, sizeof...(T));
}

// `kernel<<<blocks, control, stream>>>(x)` becomes `kernel(x), fire(blocks, control, stream)`.
template <class... Rest>
void fire(uint32_t blocks, const Rest&...) {
  ascend_sim_fire(blocks);
}

// For a kernel of the AI CPU, `kernel<<<...>>>(arguments, size)` becomes `kernel * AiCpuLaunch(arguments, size)`.
struct AiCpuLaunch {
  AiCpuLaunch(void* arguments, size_t) : arguments(arguments) {}
  friend void operator*(uint32_t (*kernel)(void*), AiCpuLaunch launch) { kernel(launch.arguments); }

  void* arguments;
};

}  // namespace ascend_sim::entry
