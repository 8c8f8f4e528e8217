// Tells Python of faults.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "ordering.h"

namespace ascend::sim {

enum class Fault { outside, read_only, write_protected, race, lanes_collide, masked_lane_outside, rewrite_overlap };

class Observer {
 public:
  virtual ~Observer() = default;
  // Throws to stop the launch. If it returns, the launch goes on, and these sites report that fault no more.
  // The other site and program are -1 unless two programs are involved.
  virtual void report(Fault fault, int site, int64_t address, int other_site, int64_t other_program) = 0;
  // Whether the device touches this site's masked-off lanes.
  virtual bool touches_masked_lanes(int site) = 0;
};

// Asks the observer each question only once for each site, or for each pair of sites.
class Reports {
 public:
  explicit Reports(std::unique_ptr<Observer> observer) : observer_(std::move(observer)) {}

  void report(Fault fault, const Site& site, int64_t address, const Access* other = nullptr) {
    // An accepted race with one site must not hide a race with another.
    const int other_site = other ? other->site->index : -1;
    const std::pair<Fault, int> key{fault, other_site};
    auto& reported = state_of(site).reported;
    if (std::find(reported.begin(), reported.end(), key) != reported.end()) return;
    observer_->report(fault, site.index, address, other_site, other ? other->program : -1);
    reported.push_back(key);
  }

  bool touches_masked_lanes(const Site& site) {
    SiteState& state = state_of(site);
    if (state.touches_masked_lanes < 0) state.touches_masked_lanes = observer_->touches_masked_lanes(site.index);
    return state.touches_masked_lanes;
  }

 private:
  struct SiteState {
    signed char touches_masked_lanes = -1;
    std::vector<std::pair<Fault, int>> reported;  // each fault, with its other site
  };

  SiteState& state_of(const Site& site) {
    if (static_cast<size_t>(site.index) >= sites_.size()) sites_.resize(site.index + 1);
    return sites_[site.index];
  }

  std::unique_ptr<Observer> observer_;
  std::deque<SiteState> sites_;
};

}  // namespace ascend::sim
