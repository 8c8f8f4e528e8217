// Poisoned memory between guard zones, with inaccessible fences beyond them.
#pragma once

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <utility>
#include <vector>

#include "poison.h"

namespace ascend::sim {

class Mapping {
 public:
  static constexpr int64_t kGuard = 4096;
  // From this size on, memory is too large for anyone to read or write all of it.
  static constexpr int64_t kLazyFrom = int64_t{64} << 20;

  // Memory that is not `poisoned` holds zeros, and so do its guard zones.
  explicit Mapping(int64_t bytes, bool poisoned = true) : bytes_(bytes) {
    const int64_t page = sysconf(_SC_PAGESIZE);
    open_ = (bytes + 2 * kGuard + page - 1) / page * page;
    void* all = mmap(nullptr, open_ + 2 * kFence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (all == MAP_FAILED) throw std::bad_alloc();
    start_ = static_cast<char*>(all) + kFence;
    if (!(poisoned ? map_poison() : allow_access())) {
      unmap();
      throw std::bad_alloc();
    }
  }
  Mapping(const Mapping&) = delete;
  ~Mapping() { unmap(); }

  // The leading guard zone, the data and the trailing guard zone.
  char* start() const { return start_; }
  int64_t guarded_size() const { return bytes_ + 2 * kGuard; }

  void make_read_only() {
    if (mprotect(start_, open_, PROT_READ)) throw std::bad_alloc();
  }

 private:
  static constexpr int64_t kFence = int64_t{16} << 20, kTile = int64_t{16} << 20;
  // Mappings from this size on share one poison tile, copy-on-write, and cost only the pages that are written.
  // Every workspace of an aclnn operator is so large.
  static constexpr int64_t kTiledFrom = int64_t{16} << 20;

  bool allow_access() { return mprotect(start_, open_, PROT_READ | PROT_WRITE) == 0; }

  bool map_poison() {
    if (bytes_ >= kTiledFrom) return map_tiles();
    if (!allow_access()) return false;
#ifdef MADV_POPULATE_WRITE
    madvise(start_, open_, MADV_POPULATE_WRITE);  // One call costs less than a fault for each page.
#endif
    fill_poison(start_, open_);
    return true;
  }

  // Gives a file that holds one tile of poison, or -1. It is made again if the process has closed it.
  static int poison_file() {
    static int file = -1;
    static ino_t inode = 0;
    struct stat status;
    if (fstat(file, &status) == 0 && status.st_ino == inode && status.st_size == kTile) return file;

    file = syscall(SYS_memfd_create, "poison", 1 /* MFD_CLOEXEC */);
    if (file < 0) return -1;
    std::vector<char> tile(kTile);
    fill_poison(tile.data(), kTile);
    if (write(file, tile.data(), kTile) != kTile || fstat(file, &status) != 0) {
      close(std::exchange(file, -1));
      return -1;
    }
    inode = status.st_ino;
    return file;
  }

  bool map_tiles() {
    const int file = poison_file();
    bool mapped = file >= 0;
    for (int64_t at = 0; mapped && at < open_; at += kTile) {
      const int64_t size = std::min(kTile, open_ - at);
      mapped = mmap(start_ + at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) !=
               MAP_FAILED;
    }
    return mapped;
  }

  void unmap() { munmap(start_ - kFence, open_ + 2 * kFence); }

  int64_t bytes_, open_;
  char* start_;
};

}  // namespace ascend::sim
