#include "maintain/selection.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

namespace tarn::maintain {
namespace {

using table::DataFile;

// A lost race or a crash costs one batch. Clustering is the better the more it sees at once.
constexpr int64_t kCompactionBytes = int64_t{2} << 30;
constexpr int64_t kClusteringBytes = int64_t{16} << 30;
constexpr size_t kMostBatchFiles = 20'000;
constexpr size_t kThriftyFiles = 8;

void Add(Batch& batch, DataFile file) {
  batch.bytes += file.size;
  batch.files.push_back(std::move(file));
}

void Add(Batch& batch, Batch more) {
  batch.bytes += more.bytes;
  std::ranges::move(more.files, std::back_inserter(batch.files));
}

bool NeedsPurge(const DataFile& file, Effort effort) {
  const bool marked = !file.position_deletes_id.empty();
  if (effort != Effort::kThrifty) return marked || !file.equality_deletes.empty();
  if (file.equality_deletes.size() >= kThriftyFiles) return true;
  return marked && (!file.deleted_count || !file.record_count ||
                    *file.deleted_count * 10 >= *file.record_count);
}

// One partition's files, by how much they need rewriting.
class Partition {
 public:
  explicit Partition(const Goal& goal) : goal_(goal) {}

  void Sort(DataFile file) {
    const bool clustering = !goal_.keys_tag.empty();
    const bool purge = NeedsPurge(file, goal_.effort);
    const bool moved = file.spec_id != goal_.spec_id && goal_.effort == Effort::kFull;
    if (purge || moved || (clustering && (file.cluster_tag.empty() || IsFull()))) {
      urgent_ |= purge;
      Add(needed_, std::move(file));
    } else if (clustering && file.cluster_tag.starts_with(goal_.keys_tag)) {
      const size_t place = clusters_.try_emplace(file.cluster_tag, optional_.size()).first->second;
      if (place == optional_.size()) optional_.emplace_back();
      Add(optional_[place], std::move(file));
    } else if (!clustering && file.size < goal_.file_bytes / 4 * 3) {
      Add(optional_.emplace_back(), std::move(file));
    }
  }

  // Gives nothing unless the rewrite gains enough.
  Batch Select() {
    const bool any_needed = !needed_.files.empty();
    const int64_t needed_bytes = needed_.bytes;
    const size_t pieces = needed_.files.size() + TakeOptional();
    const bool gains = goal_.effort == Effort::kThrifty
                           ? urgent_ || pieces >= kThriftyFiles || needed_bytes >= goal_.file_bytes
                           : any_needed || pieces > 1;
    return gains ? std::move(needed_) : Batch();
  }

 private:
  bool IsFull() const { return goal_.effort == Effort::kFull; }

  // The files keep their order, which is often that of time, so the new ones prune as well.
  size_t TakeOptional() {
    std::vector<int64_t> sizes(optional_.size());
    std::ranges::transform(optional_, sizes.begin(), &Batch::bytes);
    std::ranges::sort(sizes);
    const int64_t cheap = goal_.file_bytes / (goal_.effort == Effort::kThrifty ? 16 : 1);
    int64_t largest = -1;
    for (int64_t smaller = needed_.bytes; const int64_t size : sizes) {
      if (size <= std::min(std::max(smaller, cheap), kClusteringBytes / 4)) largest = size;
      smaller += size;
    }
    for (Batch& piece : optional_) {
      if (piece.bytes <= largest) Add(needed_, std::move(piece));
    }
    return std::ranges::upper_bound(sizes, largest) - sizes.begin();
  }

  const Goal& goal_;
  Batch needed_;
  bool urgent_ = false;
  std::vector<Batch> optional_;
  std::map<std::string, size_t> clusters_;  // by tag: places in optional_
};

struct PartitionOrder {
  using Key = std::pair<int32_t, std::vector<Value>>;

  bool operator()(const Key& a, const Key& b) const {
    if (a.first != b.first) return a.first < b.first;
    return std::ranges::lexicographical_compare(a.second, b.second, ValueLess);
  }
};

// Small partitions share a batch. One of some size has its own, which spares sorting by partition.
void Pack(Batch selected, const Goal& goal, std::vector<Batch>& batches) {
  const int64_t most_bytes = goal.keys_tag.empty() ? kCompactionBytes : kClusteringBytes;
  bool start = batches.empty() || batches.back().bytes + selected.bytes > goal.file_bytes;
  for (DataFile& file : selected.files) {
    if (start || batches.back().bytes >= most_bytes ||
        batches.back().files.size() >= kMostBatchFiles) {
      batches.emplace_back();
    }
    start = false;
    Add(batches.back(), std::move(file));
  }
}

}  // namespace

std::vector<Batch> SelectBatches(std::vector<DataFile> files, const Goal& goal) {
  std::map<PartitionOrder::Key, Partition, PartitionOrder> partitions;
  for (DataFile& file : files) {
    Partition& partition =
        partitions.try_emplace({file.spec_id, file.partition}, goal).first->second;
    partition.Sort(std::move(file));
  }
  std::vector<Batch> batches;
  for (auto& [key, partition] : partitions) Pack(partition.Select(), goal, batches);
  return batches;
}

}  // namespace tarn::maintain
