#include <cstdio>
#include <cstdlib>

#include "state.h"

namespace ascend_sim::machine {
namespace {

constexpr size_t kLongestChain = 48;
constexpr size_t kMostFindings = 200;

std::string format_list(const char* pattern, va_list arguments) {
  char text[2048];
  vsnprintf(text, sizeof(text), pattern, arguments);
  return text;
}

// These may be false if a pipe's instructions ran before a SetFlag that they wait for. See flags.cpp.
bool depends_on_order(Fault kind) { return kind == Fault::PipeRace || kind == Fault::UndefinedValue; }

void add_finding_here(Fault kind, const char* pattern, va_list arguments) {
  const Site site = state().sites.here("");
  if (!count_repeat(kind, {site})) add_finding(kind, {site}, format_list(pattern, arguments));
}

}  // namespace

std::string format(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  std::string text = format_list(pattern, arguments);
  va_end(arguments);
  return text;
}

[[gnu::noinline]] Site Sites::here(const char* call) {
  const auto* frame = static_cast<const uint64_t*>(__builtin_frame_address(0));
  return find(call, frame[1], frame[0]);
}

Site Sites::interrupted_at(uint64_t program_counter, uint64_t frame_pointer) {
  // A chain holds return addresses, from which its reader subtracts 1.
  return find("", program_counter + 1, frame_pointer);
}

Site Sites::find(const char* call, uint64_t innermost, uint64_t frame_pointer) {
  uint64_t chain[kLongestChain] = {innermost};
  size_t length = 1;
  // A frame starts with its caller's frame pointer, and then the return address.
  while (length < kLongestChain && is_on_running_stack(frame_pointer) && is_on_running_stack(frame_pointer + 15)) {
    const auto* frame = reinterpret_cast<const uint64_t*>(frame_pointer);
    chain[length++] = frame[1];
    if (frame[0] <= frame_pointer) break;
    frame_pointer = frame[0];
  }

  uint64_t hash = reinterpret_cast<uint64_t>(call);
  for (size_t index = 0; index < length; ++index) hash = mixed(hash, chain[index]);
  const auto [place, is_new] = by_hash_.try_emplace(hash, entries_.size());
  if (is_new) entries_.push_back({call, {chain, chain + length}});
  return place->second;
}

const char* name_of(Fault kind) {
  static const char* const kNames[] = {"out-of-bounds",
                                       "undefined-value",
                                       "race",
                                       "on-chip-overflow",
                                       "pipe-race",
                                       "deadlock",
                                       "unpaired-flag",
                                       "misaligned-access",
                                       "bad-parameter",
                                       "queue-misuse",
                                       "shared-cache-line",
                                       "assertion",
                                       "crash",
                                       "endless-loop",
                                       "unsupported"};
  return kNames[static_cast<int>(kind)];
}

bool count_repeat(Fault kind, const std::vector<Site>& sites) {
  for (Finding& finding : state().findings) {
    if (finding.kind != kind || finding.sites != sites) continue;
    ++finding.count;
    return true;
  }
  return false;
}

void add_finding(Finding finding) {
  std::vector<Finding>& findings = state().findings;
  if (count_repeat(finding.kind, finding.sites)) return;
  if (findings.size() < kMostFindings || finding.kind == Fault::Unsupported) findings.push_back(std::move(finding));
}

void take_back(Fault kind, const std::vector<Site>& sites, uint64_t count) {
  std::vector<Finding>& findings = state().findings;
  const auto is_it = [&](const Finding& finding) { return finding.kind == kind && finding.sites == sites; };
  const auto finding = std::find_if(findings.begin(), findings.end(), is_it);
  if (finding == findings.end()) return;
  finding->count -= std::min(count, finding->count);
  if (finding->count == 0) findings.erase(finding);
}

void add_finding(Fault kind, std::vector<Site> sites, std::string message) {
  if (depends_on_order(kind) && doubt_order()) return;
  add_finding({kind, std::move(message), std::move(sites), running().index});
}

}  // namespace ascend_sim::machine

namespace ascend_sim {
using namespace machine;

void report(Fault kind, const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  add_finding_here(kind, pattern, arguments);
  va_end(arguments);
}

void stop(Fault kind, const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  add_finding_here(kind, pattern, arguments);
  va_end(arguments);
  end_launch();
}

void unsupported(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  add_finding_here(Fault::Unsupported, pattern, arguments);
  va_end(arguments);
  end_launch();
}

void require_defined(const uint8_t* undefined, size_t size, const char* use) {
  const uint8_t reasons = any_undefined(undefined, size);
  if (reasons == 0 || (reasons & kAlreadyReported) != 0) return;
  report(Fault::UndefinedValue, "An undefined value is used as %s. It comes from %s.", use,
         describe_undefined(reasons));
}

}  // namespace ascend_sim
