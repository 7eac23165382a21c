// Looks at Delta data files: one read of each footer, and one judgement of each distinct schema.
#pragma once
#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "delta/actions.h"
#include "delta/stats.h"
#include "publish/context.h"
#include "publish/footer.h"
#include "publish/layout.h"
#include "publish/repair.h"
#include "publish/verdict.h"

namespace tarn::publish {

// What is known of the file last inspected. Each thread reuses one.
struct Inspection {
  int64_t size = 0;
  std::optional<Footer> footer;
  const Verdict* verdict = nullptr;
  delta::FileStats stats;
  std::string_view flaw;  // why it needs a repaired copy; empty if it does not

  std::optional<FooterLoader> loader;
  std::string_view judged_schema;
  std::string_view judged_tail;

  SourceFile AsSource(std::string_view url) const;
};

// Safe to share between threads, while nothing else uses `names`.
class Inspector {
 public:
  Inspector(const Context& context, const Layout& layout, NameMapping& names);

  // Throws, naming the file, if it is missing or cannot be read as the table's.
  void Inspect(const delta::FileAction& file, std::span<const Value> partition, Inspection& result);

  // These are for when all files are inspected.
  std::set<int32_t> NullableColumnIds() const;  // those that some file lacks, or has nulls in
  void AddWarnings(int format_version, StringMap& warnings) const;

 private:
  // A NOT NULL column.
  struct Promise {
    int32_t id = 0;
    bool is_partition = false;
    size_t position = 0;  // in the partition, or else in the statistics
    std::atomic<bool> broken = false;
  };

  void Judge(Inspection& result);
  void JudgeWriter(Inspection& result);
  void CheckPromises(const Inspection& result, std::span<const Value> partition);
  void CheckInt96(Inspection& result);
  bool HasLegacyValues(std::string_view url, Inspection& result) const;

  const Context& context_;
  std::atomic<int64_t> recent_footer_length_ = 0;
  std::atomic<const Verdict::TimeLeaf*> unbounded_int96_ = nullptr;  // one example
  const Layout& layout_;
  NameMapping& names_;
  std::deque<Promise> promises_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<const Verdict>, std::less<>> verdicts_;  // by schema
  std::map<std::string, WriterHabits, std::less<>> writers_;  // by the footer's tail
  std::atomic<bool> too_many_writers_ = false;
};

}  // namespace tarn::publish
