#include "catalog/securable.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "base/url.h"

namespace tarn::catalog {
namespace {

// These end a key, since a table may have the same name. No escaped name holds them.
constexpr std::string_view kFunctionMark = "%()";
constexpr std::string_view kVolumeMark = "%[]";

Securable InSchema(SecurableType type, const RelationName& name) {
  Securable object = Securable::Of(name.space);
  object.type = type;
  object.path.push_back(name.name);
  return object;
}

}  // namespace

std::string_view KeywordOf(SecurableType type) {
  constexpr auto kKeywords = std::to_array<std::string_view>(
      {"METASTORE", "CATALOG", "SCHEMA", "TABLE", "FUNCTION", "VOLUME", "STORAGE CREDENTIAL",
       "EXTERNAL LOCATION", "CONNECTION"});
  return kKeywords.at(static_cast<size_t>(type));
}

std::string QuoteName(std::string_view name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (!name.empty() && std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
      std::ranges::all_of(name, is_plain)) {
    return std::string(name);
  }
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + '`';
}

Securable Securable::Of(const NamespaceName& name) {
  Securable object{.type = name.levels.empty() ? SecurableType::kCatalog : SecurableType::kSchema};
  object.path.reserve(name.levels.size() + 2);
  object.path.push_back(name.catalog);
  object.path.insert(object.path.end(), name.levels.begin(), name.levels.end());
  return object;
}

Securable Securable::Of(const RelationName& name, Kind kind) {
  Securable object = Of(name.space);
  if (name.name.empty()) return object;
  object.type = SecurableType::kTable;
  object.path.push_back(name.name);
  object.is_view = kind == Kind::kView;
  return object;
}

Securable Securable::OfKey(std::string_view key) {
  if (key.ends_with(kFunctionMark)) {
    return Function(OfKey(key.substr(0, key.size() - kFunctionMark.size())).Name());
  }
  if (key.ends_with(kVolumeMark)) {
    return Volume(OfKey(key.substr(0, key.size() - kVolumeMark.size())).Name());
  }
  Securable object;
  for (size_t at = 0; at < key.size();) {
    const size_t end = key.find_first_of("/:", at + 1);
    object.path.push_back(PercentDecode(key.substr(at + 1, end - at - 1)));
    object.type = at == 0 ? SecurableType::kCatalog : SecurableType::kSchema;
    if (key[at] == ':') object.type = SecurableType::kTable;
    at = end;
  }
  return object;
}

Securable Securable::Function(const RelationName& name) {
  return InSchema(SecurableType::kFunction, name);
}

Securable Securable::Volume(const RelationName& name) {
  return InSchema(SecurableType::kVolume, name);
}

Securable Securable::Connection(std::string name) {
  return {.type = SecurableType::kConnection, .path = {std::move(name)}};
}

Securable Securable::StorageCredential(std::string name) {
  return {.type = SecurableType::kStorageCredential, .path = {std::move(name)}};
}

Securable Securable::ExternalLocation(std::string name) {
  return {.type = SecurableType::kExternalLocation, .path = {std::move(name)}};
}

RelationName Securable::Name() const {
  return {.space = {.catalog = FoldName(path.front()),
                    .levels = {path.begin() + 1, path.end() - (IsInSchema() ? 1 : 0)}},
          .name = IsInSchema() ? path.back() : ""};
}

Securable Securable::Parent() const {
  return {.type = path.size() > 2 ? SecurableType::kSchema : SecurableType::kCatalog,
          .path = {path.begin(), path.end() - 1}};
}

// A mount's folder may have any character in its name, so those that part a key are escaped.
std::string Securable::Key() const {
  std::string key = IsInCatalog() ? "" : AsciiLower(KeywordOf(type));
  for (size_t i = 0; i < path.size(); ++i) {
    key += IsInSchema() && i + 1 == path.size() ? ':' : '/';
    for (const char c : FoldName(path[i])) {
      if (c == '/' || c == ':' || c == '%' || c == '\0') {
        key += fmt::format("%{:02x}", c);
      } else {
        key += c;
      }
    }
  }
  if (type == SecurableType::kFunction) key += kFunctionMark;
  if (type == SecurableType::kVolume) key += kVolumeMark;
  return key;
}

std::string Securable::FullName() const {
  std::string name;
  for (const std::string& part : path) (name += name.empty() ? "" : ".") += QuoteName(part);
  return name;
}

std::string Securable::Text() const {
  if (path.empty()) return std::string(KeywordOf(type));
  return fmt::format("{} {}", is_view ? "VIEW" : KeywordOf(type), FullName());
}

}  // namespace tarn::catalog
