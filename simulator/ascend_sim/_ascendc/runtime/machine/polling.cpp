// Flags in GM, which one core sets with a scalar write, and another polls with scalar reads.
//
// A write is posted when it goes past the data cache, or when the kernel flushes it. A read that nothing orders after a
// post gets the old value, as it might on a device, and is a race. A core that polls goes on reading. It then gets the
// new value and is ordered after the writer, and the race is taken back.
#include <cinttypes>
#include <cstring>

#include "state.h"

namespace ascend_sim::machine {
namespace {

// A core polls a flag if it fetches it from GM so often, and writes nothing to GM in between.
constexpr uint32_t kFetchesOfAPoll = 16;
// After so many rounds of a loop that may be a poll, the other cores get a turn.
constexpr uint64_t kRoundsPerTurn = 1024;
constexpr uint64_t kMostEarlyTurns = 256;
constexpr size_t kMostPostsOfALine = 256;

// Reads that are this close to each other count as reads of one place.
bool is_near(uint64_t one, uint64_t other) { return std::max(one, other) - std::min(one, other) < 4096; }

bool has_seen(uint32_t core, const Post& post) {
  return std::find(post.seen_by.begin(), post.seen_by.end(), core) != post.seen_by.end();
}

// Returns the posts to some bytes of a line that a read is not sure to see, with the oldest first.
std::vector<Post*> unseen_posts(uint64_t line, uint64_t chosen, const Access& read) {
  std::vector<Post*> unseen;
  const auto posts = state().posts.find(line);
  if (posts == state().posts.end()) return unseen;
  for (Post& post : posts->second) {
    if ((post.bytes & chosen) == 0) continue;
    if (has_seen(read.core, post) || is_ordered(post.write, read, Space::GM)) {
      // It has replaced the values of the posts before it.
      if ((chosen & ~post.bytes) == 0) unseen.clear();
    } else {
      unseen.push_back(&post);
    }
  }
  return unseen;
}

// Returns the post through which a write to this address has reached GM, or null.
const Post* post_of(const Access& write, uint64_t address) {
  const auto posts = state().posts.find(line_of(address));
  if (posts == state().posts.end() || write.use == Use::CachedWrite) return nullptr;
  for (const Post& post : posts->second) {
    const bool has_byte = write.use == Use::WriteBack || (post.bytes >> address % kCacheLine & 1);
    if (post.write.core == write.core && post.write.tick == write.tick && post.write.site == write.site && has_byte)
      return &post;
  }
  return nullptr;
}

// Counts a read, and says whether it is the one at which the core gets the new value.
bool completes(Poll& poll, uint64_t fetch) {
  if (poll.writes != running().writes_to_gm) poll.fetch_count = 0;
  poll.writes = running().writes_to_gm;
  if (std::exchange(poll.last_fetch, fetch) != fetch) ++poll.fetch_count;
  return poll.fetch_count >= kFetchesOfAPoll;
}

void see(Post& post, Poll& poll) {
  learn(post.knowledge);
  post.seen_by.push_back(running().index);
  poll.fetch_count = 0;
  poll.has_seen_a_post = true;
  for (const auto& [sites, count] : std::exchange(poll.races, {})) take_back(Fault::Race, sites, count);
}

}  // namespace

void add_post(uint64_t line, Post post, const Clock& complete) {
  post.knowledge = running().others;
  post.knowledge.join(running().index, complete);
  std::vector<Post>& posts = state().posts[line];
  if (posts.size() == kMostPostsOfALine) posts.erase(posts.begin());
  posts.push_back(std::move(post));
}

void post_past_cache(Region& region, uint64_t address, uint64_t size, const Access& write) {
  const uint64_t line = line_of(address);
  const uint64_t chosen = bytes_of_line(line, address, address + size);
  Post post{write, chosen, *region.undefined_at(address) != 0 ? chosen : 0};
  memcpy(post.old_bytes + (address - line), reinterpret_cast<const void*>(address), __builtin_popcountll(chosen));
  add_post(line, std::move(post), running().complete_in_gm());
}

std::optional<uint64_t> poll_flag(const Region& region, uint64_t address, uint64_t size, const Access& read,
                                  bool uses_cache) {
  const uint64_t line = line_of(address);
  if (state().posts.empty() || size > sizeof(uint64_t) || address + size > line + kCacheLine) return std::nullopt;
  const uint64_t chosen = bytes_of_line(line, address, address + size);
  std::vector<Post*> unseen = unseen_posts(line, chosen, read);
  if (unseen.empty()) return std::nullopt;

  Poll& poll = state().polls[{read.core, address}];
  if (completes(poll, uses_cache ? fetch_for(address) : ++running().fetches)) {
    see(*unseen.front(), poll);
    if ((unseen.front()->were_undefined & chosen) != 0) {
      report(Fault::UndefinedValue,
             "The kernel polls byte %" PRIu64 " of %s, which has no value until the flag is set. Clear it first.",
             address - region.begin, region.name.c_str());
    }
    unseen.erase(unseen.begin());
  }

  uint8_t bytes[sizeof(uint64_t)] = {};
  memcpy(bytes, reinterpret_cast<const void*>(address), size);
  for (auto post = unseen.rbegin(); post != unseen.rend(); ++post) {
    for (uint64_t left = (*post)->bytes & chosen; left != 0; left &= left - 1) {
      const int byte = __builtin_ctzll(left);
      bytes[line + byte - address] = (*post)->old_bytes[byte];
    }
  }
  return __builtin_bit_cast(uint64_t, bytes);
}

bool is_ordered_by_polling(const Access& earlier, const Access& later, uint64_t address) {
  if (earlier.lane != kS) return false;
  const Post* post = earlier.use == Use::Read ? nullptr : post_of(earlier, address);
  if (post != nullptr && has_seen(later.core, *post)) return true;

  const bool earlier_reads = earlier.use == Use::Read;
  if (later.lane != kS || !(earlier_reads || later.use == Use::Read)) return false;
  Poll& poll = state().polls[{earlier_reads ? earlier.core : later.core, address}];
  // A flag that is polled may go on changing, as a counter does.
  if (poll.has_seen_a_post && (earlier_reads || post != nullptr)) return true;
  ++poll.races[{later.site, earlier.site}];
  return false;
}

void count_possible_poll() {
  const uint64_t rounds = ++running().rounds_without_write;
  // A loop that never ends must reach its limit of steps in good time. So after a while, it takes whole turns.
  if (rounds % kRoundsPerTurn == 0 && rounds / kRoundsPerTurn <= kMostEarlyTurns) let_others_run();
}

void note_global_access(uint64_t address, bool is_write) {
  Core& core = running();
  if (is_write) {
    ++core.writes_to_gm;
    core.rounds_without_write = 0;
  }
  if (!is_write && is_near(address, core.last_read)) {
    ++core.repeated_reads;
    return;
  }
  core.repeated_reads = 0;
  core.last_read = address;
}

bool may_be_polling(const Core& core) {
  return core.repeated_reads >= kRoundsPerTurn / 2 || core.rounds_without_write >= kRoundsPerTurn;
}

bool may_be_polling(uint32_t core_index, uint64_t address) {
  const Core* core = state().cores[core_index].get();
  return core != nullptr && core->repeated_reads >= kRoundsPerTurn / 2 && is_near(address, core->last_read);
}

}  // namespace ascend_sim::machine
