// What all the work on one table shares.
#pragma once
#include <cstdint>
#include <mutex>
#include <string_view>

#include "base/clock.h"
#include "base/parallel.h"
#include "publish/output_folder.h"
#include "publish/publisher.h"
#include "storage/object_store.h"

namespace tarn::publish {

// Safe to share between threads.
class Context {
 public:
  Context(ObjectStore& storage, const Clock& time, Options chosen, bool only_preview)
      : store(storage),
        clock(time),
        options(std::move(chosen)),
        output(storage, options.table, options.output),
        preview(only_preview) {}

  // How many threads keep every core busy on the output folder's files.
  size_t OutputThreads() const { return CoreCount() * store.RequestsPerCore(output.url()); }

  void Report(std::string_view activity, int64_t done, int64_t total) const {
    if (!options.on_progress) return;
    const std::scoped_lock lock(progress_mutex_);
    options.on_progress({.activity = activity, .done = done, .total = std::max(done, total)});
  }

  ObjectStore& store;
  const Clock& clock;
  const Options options;
  const OutputFolder output;
  // The store discards what is written, so nothing may be read back and no copy is worth making.
  const bool preview;

 private:
  mutable std::mutex progress_mutex_;
};

}  // namespace tarn::publish
