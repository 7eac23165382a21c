#include "delta/actions.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <memory_resource>

#include "base/error.h"
#include "base/url.h"

namespace tarn::delta {
namespace {

bool NeedsTidying(std::string_view path) {
  return path.starts_with('.') || path.find("/.") != std::string_view::npos ||
         path.find("//") != std::string_view::npos;
}

// Hadoop, and so Spark, resolves "." and ".." and doubled slashes on every file system.
std::string Tidied(std::string_view url) {
  const UrlParts parts = SplitUrl(url);
  const std::string path = std::filesystem::path(parts.path).lexically_normal();
  return fmt::format("{}://{}{}", parts.scheme, parts.authority, path);
}

}  // namespace

uint64_t FileAction::VectorId() const {
  if (!deletion_vector) return 0;
  const DeletionVector& vector = *deletion_vector;
  const std::string id = fmt::format("{}{}@{}", vector.storage_type, vector.path_or_inline,
                                     vector.offset.value_or(-1));
  return Fingerprint::Of(id).low | 1;
}

std::string_view FileAction::FindTag(std::string_view name) const {
  const auto found = std::ranges::find(tags, name, &Tag::column);
  return found == tags.end() ? std::string_view() : found->text;
}

void TableActions::FillFrom(const TableActions& older) {
  if (protocol.empty()) protocol = older.protocol;
  if (metadata.empty()) metadata = older.metadata;
}

std::string TableActions::ToLines() const {
  return fmt::format("{{\"protocol\":{}}}\n{{\"metaData\":{}}}\n", protocol, metadata);
}

struct ActionBatch::Memory {
  std::string table;
  std::pmr::monotonic_buffer_resource arena;
  std::shared_ptr<const void> owner;
};

ActionBatch::ActionBatch(std::string_view table) : memory_(std::make_unique<Memory>()) {
  memory_->table = table;
}
ActionBatch::ActionBatch(ActionBatch&&) noexcept = default;
ActionBatch& ActionBatch::operator=(ActionBatch&&) noexcept = default;
ActionBatch::~ActionBatch() = default;

FileAction ActionBatch::NewFileAction(std::string_view path) {
  if (path.empty()) throw Error(ErrorCode::kCorrupt, "a file action has no path");
  const std::string_view url = Keep(ResolvePath(memory_->table, path));
  return {.url = url, .key = Fingerprint::Of(url)};
}

void ActionBatch::AddSidecar(std::string_view path, int64_t size) {
  // Sidecars always lie in the table's own folder, whatever path a moved table's log gives.
  const std::string name = PercentDecode(path);
  sidecars.push_back(
      {.url = fmt::format("{}/_delta_log/_sidecars/{}", memory_->table, BaseName(name)),
       .size = size});
}

std::string_view ActionBatch::Keep(std::string_view bytes) {
  char* copy = static_cast<char*>(memory_->arena.allocate(bytes.size(), 1));
  std::ranges::copy(bytes, copy);
  return {copy, bytes.size()};
}

std::span<const PartitionValue> ActionBatch::Keep(std::span<const PartitionValue> values) {
  auto* copy =
      std::pmr::polymorphic_allocator<PartitionValue>(&memory_->arena).allocate(values.size());
  std::uninitialized_copy(values.begin(), values.end(), copy);
  return {copy, values.size()};
}

void ActionBatch::KeepAlive(std::shared_ptr<const void> owner) {
  memory_->owner = std::move(owner);
}

std::string ResolvePath(std::string_view base, std::string_view path) {
  std::string decoded;
  const bool absolute_url = HasScheme(path);
  if (path.find('%') != std::string_view::npos) path = decoded = PercentDecode(path);
  if (path.find('\0') != std::string_view::npos) {
    throw Error(ErrorCode::kCorrupt, "a file's path holds a NUL character");
  }
  if (absolute_url) {
    // One such as dbfs:/a has no stored form. It is refused only if it has to be read.
    const bool storable = path.starts_with("file:") || path.find(":/") == path.find("://");
    try {
      return storable ? Tidied(NormalizeUrl(path)) : std::string(path);
    } catch (const Error& error) {
      throw Error(ErrorCode::kCorrupt, "{}", error.message());  // the log's fault, not the user's
    }
  }
  if (path.starts_with('/')) {
    const UrlParts parts = SplitUrl(base);
    return Tidied(fmt::format("{}://{}{}", parts.scheme, parts.authority, path));
  }
  return NeedsTidying(path) ? Tidied(JoinUrl(base, path)) : JoinUrl(base, path);
}

std::string LogPath(std::string_view base, std::string_view url) {
  const std::string_view rest =
      IsWithin(url, base) ? url.substr(base.size() + 1) : SplitUrl(url).path;
  std::string path(IsWithin(url, base) ? "" : url.substr(0, url.size() - rest.size()));
  for (const unsigned char c : rest) {
    const bool plain = (c < 0x80 && std::isalnum(c) != 0) ||
                       std::string_view("/=-_.~").find(static_cast<char>(c)) != std::string::npos;
    path += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return path;
}

}  // namespace tarn::delta
