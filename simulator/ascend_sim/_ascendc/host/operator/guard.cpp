#include "guard.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>

#include <cstdio>
#include <vector>

#include "cann/reporting.h"

namespace ascend_sim::host {
namespace {

constexpr int kSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
constexpr int kMostFrames = 64;
constexpr size_t kDeviceBytes = size_t{1} << 30;

// What one piece of guarded work has said, and how it failed.
struct Run {
  std::vector<Json> reports;
  std::vector<Json> stand_ins;
  std::string logged;
  std::string printed;
  const char* fault_kind = nullptr;
  const char* fault_message = nullptr;
  std::string stored_message;
  void* frames[kMostFrames];
  int frame_count = 0;
  sigjmp_buf way_out;
};
thread_local Run* running = nullptr;

// A signal handler calls this, so it allocates nothing.
[[noreturn]] void leave(const char* kind, const char* message, void* faulty_instruction = nullptr) {
  running->fault_kind = kind;
  running->fault_message = message;
  running->frame_count = backtrace(running->frames, kMostFrames);
  // The other frames are return addresses, which lie just after their calls.
  for (int index = 0; index < running->frame_count; ++index) {
    void*& frame = running->frames[index];
    if (frame == faulty_instruction) frame = static_cast<char*>(frame) + 1;
  }
  siglongjmp(running->way_out, 1);
}

const char* describe_signal(int signal, const void* address) {
  const size_t offset = static_cast<const char*>(address) - static_cast<const char*>(device_address());
  if (signal == SIGSEGV && offset < kDeviceBytes) {
    return "reads the values of a tensor that is on the device. Only an input with ValueDepend is on the host";
  }
  if (signal == SIGSEGV || signal == SIGBUS) return "uses an address at which there is no memory";
  if (signal == SIGABRT) return "aborts";
  if (signal == SIGFPE) return "divides an integer by zero";
  return "reaches code that must never run, such as the end of a function that should return a value";
}

void* instruction_of(const ucontext_t& context) {
#if defined(__aarch64__)
  return reinterpret_cast<void*>(context.uc_mcontext.pc);
#else
  return reinterpret_cast<void*>(context.uc_mcontext.gregs[REG_RIP]);
#endif
}

// Catches the signals of a crash for as long as it lives. Python lets only one thread at a time get here.
class SignalCatcher {
 public:
  SignalCatcher() {
    // The first backtrace loads a library, which a signal handler must not do.
    void* frame;
    backtrace(&frame, 1);
    device_address();

    alignas(16) static char memory[1 << 17];
    const stack_t stack = {memory, 0, sizeof(memory)};
    sigaltstack(&stack, &earlier_stack_);
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (int signal : kSignals) sigaction(signal, &action, &earlier_actions_[signal]);
  }

  ~SignalCatcher() {
    for (int signal : kSignals) sigaction(signal, &earlier_actions_[signal], nullptr);
    sigaltstack(&earlier_stack_, nullptr);
  }

 private:
  static void on_signal(int signal, siginfo_t* details, void* context) {
    if (running != nullptr) {
      leave("crash", describe_signal(signal, details->si_addr), instruction_of(*static_cast<ucontext_t*>(context)));
    }
    sigaction(signal, &earlier_actions_[signal], nullptr);
    raise(signal);
  }

  static inline struct sigaction earlier_actions_[NSIG];
  stack_t earlier_stack_;
};

int print(FILE* stream, const char* pattern, va_list values) {
  if (running == nullptr || (stream != stdout && stream != stderr)) return vfprintf(stream, pattern, values);
  const std::string text = formatted(pattern, values);
  running->printed += text;
  return text.size();
}

Json described_fault(const Run& run) {
  if (run.fault_kind == nullptr) return {"null"};
  const std::vector<void*> frames(run.frames, run.frames + run.frame_count);
  return json_object({
      {"kind", run.fault_kind},
      {"message", run.fault_message},
      {"frames", json_list(frames, [](void* frame) { return json(reinterpret_cast<uintptr_t>(frame)); })},
  });
}

void run_work(const std::function<Json()>& work, Json& result) {
  if (sigsetjmp(running->way_out, 1) != 0) return;
  std::string thrown;
  try {
    result = work();
    return;
  } catch (const std::exception& error) {
    thrown = std::string(": ") + error.what();
  } catch (...) {
  }
  fail("crash", "throws an exception that nothing catches" + thrown);
}

}  // namespace

const char* guarded(const std::function<Json()>& work) {
  thread_local Json answer;
  Run run;
  Json result{"null"};
  {
    const SignalCatcher catcher;
    running = &run;
    run_work(work, result);
    running = nullptr;
  }
  answer = json_object({
      {"result", result},
      {"fault", described_fault(run)},
      {"reports", json_list(run.reports)},
      {"logged", run.logged},
      {"printed", run.printed},
      {"stand_ins", json_list(run.stand_ins)},
  });
  return answer.text.c_str();
}

void fail(const char* kind, const std::string& message) {
  if (running == nullptr) {
    fprintf(stderr, "While it is loaded, the host code of an operator %s.\n", message.c_str());
    abort();
  }
  running->stored_message = message;
  leave(kind, running->stored_message.c_str());
}

void* device_address() {
  static void* const address = mmap(nullptr, kDeviceBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return address;
}

void report(const char* file, int line, const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  const std::string text = formatted(pattern, values);
  va_end(values);
  if (running) running->reports.push_back(json_object({{"file", file}, {"line", line}, {"text", text}}));
}

void log(const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  if (running) running->logged += formatted(pattern, values) + "\n";
  va_end(values);
}

extern "C" {

// Many operators give their reasons with printf or fprintf. The linker binds their calls to these.
int printf(const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  const int length = print(stdout, pattern, values);
  va_end(values);
  return length;
}

int fprintf(FILE* stream, const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  const int length = print(stream, pattern, values);
  va_end(values);
  return length;
}

// The compiler calls these two. A division by zero traps on x86 and gives 0 on Arm, so a signal is not enough.
void __ubsan_handle_divrem_overflow() { fail("crash", "divides an integer by zero"); }
void __ubsan_handle_out_of_bounds() { fail("bad-tiling", "uses an index outside an array"); }

void ascend_sim_stand_in_for(const char* library) {
  if (running) running->stand_ins.push_back(json(library));
}

// The linker puts a call of this in place of each function that nothing defines.
unsigned long ascend_sim_missing_on_host(const char* symbol) { fail("missing", symbol); }
}

}  // namespace ascend_sim::host
