#include "publish/copies.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/url.h"

namespace tarn::publish {
namespace {

constexpr std::string_view kNoteSuffix = ".source";

// Logical names are left out, so that a rename copies nothing.
void DescribeColumns(const Type& type, std::string& out) {
  for (const Field& field : type.fields) {
    fmt::format_to(std::back_inserter(out), "{} {:?} {}(", field.id, field.physical_name,
                   TypeName(field.type));
    DescribeColumns(field.type, out);
    out += ')';
  }
}

std::string NoteUrl(std::string_view copy_url) {
  return fmt::format("{}/{}{}", ParentUrl(copy_url),
                     BaseName(copy_url).substr(0, Fingerprint::kHexLength), kNoteSuffix);
}

std::vector<uint64_t> LiveDataKeys(const Manifests& manifests) {
  std::vector<uint64_t> keys;
  for (const auto& manifest : manifests)
    keys.insert(keys.end(), manifest->keys.begin(), manifest->keys.end());
  std::ranges::sort(keys);
  return keys;
}

// Leaves out the sources whose keys are among the sorted `skipped`.
std::vector<Copies::Family> GroupBySource(const std::vector<ObjectInfo>& listing,
                                          const std::vector<uint64_t>& skipped) {
  std::map<Fingerprint, Copies::Family> by_source;
  for (const ObjectInfo& object : listing) {
    const auto key = Fingerprint::FromHex(object.name.substr(0, Fingerprint::kHexLength));
    if (key && !std::ranges::binary_search(skipped, key->low)) by_source[*key].push_back(&object);
  }
  std::vector<Copies::Family> families;
  for (auto& [key, files] : by_source) families.push_back(std::move(files));
  return families;
}

int64_t CopyBytes(const std::vector<Copies::Family>& families) {
  int64_t bytes = 0;
  for (const ObjectInfo* file : families | std::views::join) {
    if (!file->name.ends_with(kNoteSuffix)) bytes += file->size;
  }
  return bytes;
}

}  // namespace

std::string CopyUrl(const Context& context, const Layout& layout, const Fingerprint& source_key,
                    int64_t source_size, std::string_view source_footer) {
  std::string recipe = fmt::format("{} {} ", source_size, Fingerprint::Of(source_footer).Hex());
  DescribeColumns(layout.columns, recipe);
  for (const size_t position : layout.definition.partition_columns)
    recipe += fmt::format(" {}", position);
  return fmt::format("{}/{}-{:016x}.parquet", context.output.CopyFolder(), source_key.Hex(),
                     Fingerprint::Of(recipe).low);
}

void Copies::CheckRoom(const View& view, int64_t files, int64_t bytes, std::string_view flaw) {
  const int64_t limit = context_.options.copy_limit;
  // Counting again before a refusal notices what another process has deleted.
  if (!stored_bytes_ || *stored_bytes_ + bytes > limit) {
    const std::vector<ObjectInfo> listing = context_.store.List(context_.output.CopyFolder(), "");
    std::vector<Family> families = GroupBySource(listing, {});
    // Orphans go once this snapshot is published, so they must not stand in its way.
    if (CopyBytes(families) + bytes > limit) TakeOrphans(families, view, context_.clock.NowMs());
    stored_bytes_ = CopyBytes(families);
  }
  const int64_t needed = *stored_bytes_ + bytes;
  if (needed <= limit) return;
  throw Error(ErrorCode::kLimitExceeded,
              "Iceberg readers would misread {} of its files ({}), and repaired copies would take "
              "{}, over the copy limit of {}",
              files, flaw, FormatByteSize(needed), FormatByteSize(limit))
      .WithHint(fmt::format(
          "pass --copy-limit '{}', or make copies needless with REORG TABLE ... APPLY (UPGRADE "
          "UNIFORM(ICEBERG_COMPAT_VERSION = 2)), which upgrades the table's protocol",
          FormatByteSize(needed)));
}

std::string Copies::Owner(const View& view) const {
  return Fingerprint::Of(fmt::format("{} {}", view.first_table_id, context_.options.table)).Hex();
}

std::vector<int64_t> Copies::Make(std::span<const Order> orders, const View& view) {
  std::vector<int64_t> sizes(orders.size());
  std::atomic<int64_t> done = 0;
  const std::optional<int64_t> stored_before = std::exchange(stored_bytes_, std::nullopt);
  // Each holds a row group in memory, so there are few threads even on an object store.
  ParallelFor(orders.size(), CoreCount() + 2, [&](size_t i, size_t) {
    const auto& [source, url] = orders[i];
    sizes[i] = source.size;
    if (context_.preview) return;
    context_.store.Put(NoteUrl(url), Owner(view) + source.url);
    try {
      sizes[i] = WriteRepairedCopy(context_.store, source, *view.layout, url);
    } catch (const Error& error) {
      throw error.In(fmt::format("cannot make a repaired copy of {}", source.url));
    }
    context_.Report("repairing files", ++done, std::ssize(orders));
  });
  if (stored_before) stored_bytes_ = std::accumulate(sizes.begin(), sizes.end(), *stored_before);
  return sizes;
}

// A note is a hash of the table that made it, then the source's URL.
bool Copies::IsOrphan(const ObjectInfo& note_file, const View& view, int64_t as_of_ms) const {
  const auto note = context_.store.Get(JoinUrl(context_.output.CopyFolder(), note_file.name));
  if (!note) return false;
  // A newer one may be for a re-created table that another publisher is about to show.
  if (!note->starts_with(Owner(view))) return note_file.modified_ms <= as_of_ms;
  const std::string source = note->substr(Fingerprint::kHexLength);
  return !note_file.name.starts_with(Fingerprint::Of(source).Hex()) || !context_.store.Stat(source);
}

std::vector<Copies::Family> Copies::TakeOrphans(std::vector<Family>& families, const View& view,
                                                int64_t as_of_ms) const {
  std::vector<Family> orphans(families.size());
  ParallelFor(families.size(), context_.OutputThreads(), [&](size_t i, size_t) {
    const ObjectInfo& last = *families[i].back();
    if (last.name.ends_with(kNoteSuffix) && IsOrphan(last, view, as_of_ms))
      orphans[i].swap(families[i]);
  });
  std::erase(families, Family());
  std::erase(orphans, Family());
  return orphans;
}

std::vector<StoredCopies> ListCopies(ObjectStore& store, const OutputFolder& output) {
  const std::string folder = output.CopyFolder();
  const std::vector<ObjectInfo> listing = store.List(folder, "");
  const std::vector<Copies::Family> families = GroupBySource(listing, {});
  std::vector<StoredCopies> all(families.size());
  ParallelFor(all.size(), CoreCount() * store.RequestsPerCore(folder), [&](size_t i, size_t) {
    for (const ObjectInfo* file : families[i]) all[i].urls.push_back(JoinUrl(folder, file->name));
    if (!all[i].urls.back().ends_with(kNoteSuffix)) return;
    const std::string note = store.Get(all[i].urls.back()).value_or("");
    all[i].source = note.substr(std::min(note.size(), Fingerprint::kHexLength));
  });
  std::erase_if(all, [](const StoredCopies& copies) { return copies.source.empty(); });
  return all;
}

bool Copies::DeleteOrphans(const std::vector<ObjectInfo>& listing, const View& view) {
  std::vector<Family> removed = GroupBySource(listing, LiveDataKeys(view.manifests));
  const std::vector<Family> orphans = TakeOrphans(removed, view, view.metadata.last_updated_ms);
  stored_bytes_.reset();
  ParallelFor(orphans.size(), context_.OutputThreads(), [&](size_t i, size_t) {
    for (const ObjectInfo* file : orphans[i]) {
      context_.store.Delete(JoinUrl(context_.output.CopyFolder(), file->name));
    }
  });
  return !removed.empty();
}

}  // namespace tarn::publish
