// Turns a signal in a kernel into a finding, so that the process can go on.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "state.h"

namespace ascend_sim::machine {
namespace {

constexpr int kSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};

struct sigaction earlier_actions[NSIG];
stack_t earlier_stack;
pthread_t launching_thread;
alignas(16) char signal_stack[1 << 17];

struct Registers {
  uint64_t program_counter;
  uint64_t frame_pointer;
};

Registers registers_of(const ucontext_t& context) {
#if defined(__aarch64__)
  return {context.uc_mcontext.pc, context.uc_mcontext.regs[29]};
#else
  return {static_cast<uint64_t>(context.uc_mcontext.gregs[REG_RIP]),
          static_cast<uint64_t>(context.uc_mcontext.gregs[REG_RBP])};
#endif
}

bool is_in_runtime(uint64_t program_counter) {
  Dl_info crashed, own;
  dladdr(&now, &own);
  return dladdr(reinterpret_cast<void*>(program_counter), &crashed) != 0 && crashed.dli_fbase == own.dli_fbase;
}

const char* describe_signal(int signal) {
  switch (signal) {
    case SIGFPE:
      return "The kernel divides an integer by zero.";
    case SIGILL:
    case SIGTRAP:
      return "The kernel reaches code that must never run, such as the end of a function that should return a value.";
    case SIGABRT:
      return "The kernel aborts.";
    default:
      return "The kernel uses an address at which there is no memory.";
  }
}

void on_signal(int signal, siginfo_t* details, void* context) {
  if (now.stack_size == 0 || !pthread_equal(pthread_self(), launching_thread)) {
    sigaction(signal, &earlier_actions[signal], nullptr);
    raise(signal);
    return;
  }

  const Registers registers = registers_of(*static_cast<ucontext_t*>(context));
  const Site site = state().sites.interrupted_at(registers.program_counter, registers.frame_pointer);
  const uint64_t below_stack = now.stack_begin - reinterpret_cast<uint64_t>(details->si_addr);
  if (signal == SIGSEGV && below_stack < (1 << 20)) {
    add_finding(Fault::Crash, {site},
                "The kernel runs out of stack. It has an endless recursion or a very large local array.");
  } else if (state().open_instructions > 0 || is_in_runtime(registers.program_counter)) {
    add_finding(Fault::Unsupported, {site},
                format("these arguments, on which the simulator itself failed with signal %d", signal));
  } else {
    add_finding(Fault::Crash, {site}, describe_signal(signal));
  }
  end_launch();
}

}  // namespace

CrashHandlers::CrashHandlers() {
  launching_thread = pthread_self();
  const stack_t stack = {signal_stack, 0, sizeof(signal_stack)};
  sigaltstack(&stack, &earlier_stack);

  struct sigaction action = {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (int signal : kSignals) sigaction(signal, &action, &earlier_actions[signal]);
}

CrashHandlers::~CrashHandlers() {
  for (int signal : kSignals) sigaction(signal, &earlier_actions[signal], nullptr);
  sigaltstack(&earlier_stack, nullptr);
}

}  // namespace ascend_sim::machine
