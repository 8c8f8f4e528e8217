// Findings, and the chains of calls that say where they happened.
#pragma once

#include <cstdarg>
#include <string>
#include <unordered_map>
#include <vector>

#include "history.h"

namespace ascend_sim::machine {

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

// Gives each chain of calls a number, so that an access can remember where it came from at little cost.
class Sites {
 public:
  // Returns the running core's present chain. `call` is a string literal.
  Site here(const char* call);

  // Returns the chain of a core that was interrupted at `program_counter`.
  Site interrupted_at(uint64_t program_counter, uint64_t frame_pointer);

  const char* call(Site site) const { return entries_[site].call; }
  const std::vector<uint64_t>& chain(Site site) const { return entries_[site].chain; }

 private:
  struct Entry {
    const char* call;
    std::vector<uint64_t> chain;
  };

  Site find(const char* call, uint64_t innermost, uint64_t frame_pointer);

  std::vector<Entry> entries_;
  std::unordered_map<uint64_t, Site> by_hash_;
};

struct Finding {
  Fault kind;
  std::string message;
  std::vector<Site> sites;  // The first is where it happened. "{1}" in the message stands for the second.
  uint32_t core;
  int32_t region = -1;
  uint64_t offset = 0;
  uint64_t count = 1;
};

const char* name_of(Fault kind);

// Counts a repeat of an earlier finding, and says whether there was one. This saves writing its message again.
bool count_repeat(Fault kind, const std::vector<Site>& sites);

void add_finding(Finding finding);

// Undoes `count` reports of a finding.
void take_back(Fault kind, const std::vector<Site>& sites, uint64_t count);

// Adds a finding of the running core.
void add_finding(Fault kind, std::vector<Site> sites, std::string message);

// Ends the launch from inside a core.
[[noreturn]] void end_launch();

}  // namespace ascend_sim::machine
