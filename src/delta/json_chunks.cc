#include "delta/json_chunks.h"

#include <algorithm>
#include <atomic>

#include "base/parallel.h"
#include "base/url.h"
#include "delta/commit.h"
#include "delta/log.h"

namespace tarn::delta {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;
// Keeping a small commit saves a request. Keeping a large one saves little for its memory.
constexpr int64_t kKeptChunkBytes = 64 << 10;
constexpr int64_t kKeptBytes = 32 << 20;

}  // namespace

void JsonChunks::Append(const ObjectInfo& file, int64_t version) {
  for (int64_t offset = 0; offset < file.size; offset += kChunkBytes) {
    chunks_.push_back({.url = JoinUrl(LogFolder(table_), file.name),
                       .version = version,
                       .file_size = file.size,
                       .offset = offset,
                       .length = std::min(kChunkBytes, file.size - offset)});
  }
}

TableActions JsonChunks::FindTableActions() {
  std::vector<TableActions> found(chunks_.size());
  // Some chunk that has each action: nothing older than both of those matters.
  std::atomic<size_t> with_protocol = chunks_.size();
  std::atomic<size_t> with_metadata = chunks_.size();
  std::atomic<int64_t> kept_bytes = 0;
  ParallelFor(chunks_.size(), CoreCount() * store_.RequestsPerCore(table_),
              [&](size_t index, size_t) {
                if (index > with_protocol && index > with_metadata) return;
                Chunk& chunk = chunks_[index];
                if (chunk.length <= kKeptChunkBytes && (kept_bytes += chunk.length) <= kKeptBytes) {
                  chunk.text = LoadText(chunk);
                }
                ActionBatch batch(table_);
                Parse(chunk, Wanted::kAllButFiles, batch);
                found[index] = std::move(batch.table_actions);
                if (!found[index].protocol.empty()) with_protocol = index;
                if (!found[index].metadata.empty()) with_metadata = index;
              });
  TableActions newest;
  for (const TableActions& older : found) newest.FillFrom(older);
  return newest;
}

ActionBatch JsonChunks::LoadAllButFiles(size_t first) const {
  ActionBatch batch(table_);
  for (const Chunk& chunk : std::span(chunks_).subspan(first))
    Parse(chunk, Wanted::kAllButFiles, batch);
  return batch;
}

ActionBatch JsonChunks::Load(size_t index, Wanted wanted) const {
  ActionBatch batch(table_);
  Parse(chunks_[index], wanted, batch);
  return batch;
}

std::string JsonChunks::LoadText(const Chunk& chunk) const {
  return LoadLines(store_, chunk.url, chunk.file_size, chunk.offset, chunk.length);
}

void JsonChunks::Parse(const Chunk& chunk, Wanted wanted, ActionBatch& batch) const {
  try {
    const std::string loaded = chunk.text ? "" : LoadText(chunk);
    ParseActions(chunk.text ? *chunk.text : loaded, wanted, batch);
  } catch (const Error& error) {
    throw InLogFile(error, chunk.url);
  }
}

}  // namespace tarn::delta
