#include "catalog/names.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <climits>
#include <clocale>
#include <cwchar>
#include <cwctype>
#include <ranges>
#include <span>

#include "base/text.h"

namespace tarn::catalog {
namespace {

// Control characters part the pieces of a key, since no name holds one.
std::string JoinKey(std::string key, std::span<const std::string> levels) {
  for (const std::string& level : levels) key += '\x1f' + FoldName(level);
  return key;
}

}  // namespace

void CheckName(std::string_view part) {
  const auto is_control = [](uint8_t c) { return c < ' ' || c == 0x7f; };
  // HTTP clients take "." and ".." out of a path, so those could never be asked for.
  if (part.empty() || part.size() > kMaxNameBytes || part == "." || part == ".." ||
      std::ranges::any_of(part, is_control)) {
    throw Error(ErrorCode::kInvalidArgument, "'{:.300}' cannot be a name", part)
        .WithHint(fmt::format("use 1 to {} bytes, with no control character", kMaxNameBytes));
  }
}

std::string FoldName(std::string_view name) {
  if (std::ranges::all_of(name, [](uint8_t c) { return c < 0x80; })) return AsciiLower(name);
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t usual = uselocale(kUtf8);
  std::string folded;
  while (!name.empty()) {
    wchar_t letter = 0;
    std::mbstate_t state{};
    size_t length = std::mbrtowc(&letter, name.data(), name.size(), &state);
    if (length == 0 || length > name.size()) {  // not a character, so it stays as it is
      length = 1;
      folded += name.front();
    } else {
      std::array<char, MB_LEN_MAX> bytes{};
      // By way of upper case, where Greek's two small sigmas meet.
      const auto lower = static_cast<wchar_t>(std::towlower(std::towupper(letter)));
      folded.append(bytes.data(), std::wcrtomb(bytes.data(), lower, &state));
    }
    name.remove_prefix(length);
  }
  uselocale(usual);
  return folded;
}

std::string NamespaceName::Text() const { return fmt::to_string(fmt::join(levels, ".")); }

metastore::NamespaceKey NamespaceName::Key() const {
  if (levels.empty()) return {.parent = catalog};
  return {.parent = JoinKey(catalog, std::span(levels).first(levels.size() - 1)),
          .name = FoldName(levels.back())};
}

std::string NamespaceName::KeyAsParent() const { return JoinKey(catalog, levels); }

void NamespaceName::Check() const {
  if (levels.empty() || levels.size() > kMaxNamespaceLevels) {
    throw Error(ErrorCode::kInvalidArgument, "a namespace has 1 to {} levels, not {}",
                kMaxNamespaceLevels, levels.size());
  }
  std::ranges::for_each(levels, CheckName);
}

NamespaceName NamespaceOfKey(std::string_view key) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(key, '\x1f'))
    parts.emplace_back(part.begin(), part.end());
  return {.catalog = parts.front(), .levels = {parts.begin() + 1, parts.end()}};
}

std::string RelationName::Text() const { return fmt::format("{}.{}", space.Text(), name); }

std::string RelationName::Key() const { return space.KeyAsParent() + '\x1e' + FoldName(name); }

void RelationName::Check() const {
  space.Check();
  CheckName(name);
}

std::string_view NounOf(Kind kind) { return kind == Kind::kView ? "View" : "Table"; }

Error Reserved(std::string_view name) {
  return Error(ErrorCode::kInvalidArgument, "the name {} is reserved for system tables", name)
      .WithHint("choose another");
}

NameError NoSuchNamespace(const NamespaceName& name) {
  return {NameError::Cause::kNoNamespace,
          Error(ErrorCode::kNotFound, "Namespace does not exist: {}", name.Text())};
}

NameError NoSuchRelation(Kind kind, const RelationName& name) {
  return {kind == Kind::kView ? NameError::Cause::kNoView : NameError::Cause::kNoTable,
          Error(ErrorCode::kNotFound, "{} does not exist: {}", NounOf(kind), name.Text())};
}

}  // namespace tarn::catalog
