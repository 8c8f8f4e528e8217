#include "matmul_server.h"

#include "state.h"

namespace ascend_sim {
using namespace machine;
namespace {

struct Messages {
  Clock last_sent;
  std::vector<Clock> tickets;
};

// A clock that is kept does not learn of a SetFlag that comes after its WaitFlag.
Clock settled(Clock clock) {
  clock.early_waits = 0;
  return clock;
}

}  // namespace

// A message leaves through MTE3, between two barriers. The scalar unit first waits until the one before it has left.
MatmulRequest::MatmulRequest() {
  Core& core = running();
  if (state().launch.cubes_per_block == 0)
    stop(Fault::Deadlock, "A Matmul client sends its work to a cube core, but this kind of kernel has none.");
  Clock& last_sent = core_state<Messages>().last_sent;
  core.known[kS].join(last_sent);
  order_lanes(kS, kMte3);
  order_lanes(kMte3, kMte3);
  order_lanes(kMte3, kFix);
  order_lanes(kFix, kFix);
  last_sent = settled(core.completion_of(kMte3));

  core.is_in_matmul_request = true;
  atomic_kind_ = core.atomic_kind;
  atomic_type_ = core.atomic_type ? static_cast<int>(*core.atomic_type) : -1;
  core.atomic_type.reset();
}

MatmulRequest::~MatmulRequest() {
  Core& core = running();
  core.is_in_matmul_request = false;
  core.atomic_kind = atomic_kind_;
  if (atomic_type_ >= 0) core.atomic_type = static_cast<Type>(atomic_type_);
}

uint32_t MatmulRequest::ticket() {
  std::vector<Clock>& tickets = core_state<Messages>().tickets;
  tickets.push_back(settled(running().completion_of(kFix)));
  return tickets.size() - 1;
}

void MatmulRequest::wait_for(uint32_t ticket) { running().known[kS].join(core_state<Messages>().tickets[ticket]); }

}  // namespace ascend_sim
