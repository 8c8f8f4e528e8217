// Which accesses of other programs are sure to come before what the running program does now.
//
// An atomic releases what its program did before it, to the storage that it updates. A program acquires when it reads
// that storage with an atomic or a volatile load, and acts on the result. What one program has acquired counts for
// every program that has acquired anything. That can miss a race, but a correct lock never gives an alarm.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "shadow.h"
#include "site.h"

namespace ascend::sim {

struct Access {
  int64_t program;
  const Site* site;
};

// The accesses of one program whose tokens are below `before`.
struct Release {
  int64_t program;
  Token before;
};

class Ordering {
 public:
  void enter(int64_t program) {
    program_ = program;
    has_acquired_ = !acquirers_.empty() && acquirers_.count(program);
    turn_start_ = reuse_from_ = accesses_.size();
  }

  int64_t program() const { return program_; }
  // Tokens from here on are the running program's.
  Token turn_start() const { return turn_start_; }
  const Access& access(Token token) const { return accesses_[token]; }

  // A site keeps its token until its program pauses or releases.
  Token token_for(const Site& site) {
    if (static_cast<size_t>(site.index) >= tokens_.size()) tokens_.resize(site.index + 1);
    Token& token = tokens_[site.index];
    if (token < reuse_from_) {
      token = accesses_.size();
      accesses_.push_back({program_, &site});
    }
    return token;
  }

  // Whether a device could also make that earlier access after the present one.
  bool is_unordered(Token earlier) const {
    const int64_t program = accesses_[earlier].program;
    if (program == program_) return false;
    if (!has_acquired_) return true;
    const auto acquired = acquired_before_.find(program);
    return acquired == acquired_before_.end() || earlier >= acquired->second;
  }

  bool conflicts(const Site& site, Token earlier) const {
    const bool both_synchronise = site.synchronising && accesses_[earlier].site->synchronising;
    return !both_synchronise && is_unordered(earlier);
  }

  void acquire(std::vector<Release>& releases) {
    if (!has_acquired_) acquirers_.insert(program_);
    has_acquired_ = true;
    for (const Release& release : releases) {
      Token& before = acquired_before_[release.program];
      before = std::max(before, release.before);
    }
    releases.clear();
  }

  void release(std::vector<Release>& releases) {
    reuse_from_ = accesses_.size();
    if (!releases.empty() && releases.back().program == program_) releases.pop_back();
    releases.push_back({program_, reuse_from_});
  }

 private:
  std::vector<Access> accesses_{1};  // by token
  std::vector<Token> tokens_;  // by site
  std::unordered_set<int64_t> acquirers_;
  std::unordered_map<int64_t, Token> acquired_before_;  // by the program that released
  int64_t program_ = 0;
  bool has_acquired_ = false;
  Token turn_start_ = 1;
  Token reuse_from_ = 1;  // tokens from here on have not been released
};

}  // namespace ascend::sim
