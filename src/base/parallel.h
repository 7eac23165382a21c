// Fork-join parallelism. Each call owns its threads, so calls can nest without deadlock.
#pragma once
#include <cstddef>
#include <functional>

namespace tarn {

// The number of cores that this process may use.
size_t CoreCount();

// Calls `work(index, worker)` once for each index below `count`, starting them in order, on up to
// `threads` threads, the caller's included. `worker` is below `threads` and tells the threads
// apart, for scratch space. After a failure no more calls start, and the first is rethrown.
void ParallelFor(size_t count, size_t threads,
                 const std::function<void(size_t index, size_t worker)>& work);

}  // namespace tarn
