#include <algorithm>

#include "base/json.h"
#include "files/rows.h"
#include "files/survey.h"
#include "fuzz/targets.h"

namespace tarn::fuzz {
namespace {

void Show(const files::Column& column, size_t row, std::string& out) {
  if (column.states.at(row) != files::Column::State::kSet) return out.push_back('-');
  const files::Slot& slot = column.slots.at(row);
  if (column.type.kind == TypeKind::kStruct) {
    for (const files::Column& member : column.members) Show(member, row, out);
  } else if (column.type.kind == TypeKind::kList) {
    for (size_t i = 0; i < slot.range.count; ++i)
      Show(column.members[0], slot.range.first + i, out);
  } else if (column.type.kind == TypeKind::kString) {
    out.append(slot.text.data, slot.text.size);
  } else {
    out += std::to_string(slot.integer);
  }
  out += '|';
}

std::string ReadAll(const files::Job& job, const files::Open& open, size_t block_bytes) {
  const files::Options options = files::ParseOptions(job.options);
  files::Blocks blocks(job, options, open, block_bytes);
  files::Rows rows(job, options, blocks);
  std::string out;
  while (const size_t count = rows.Next(5)) {
    for (size_t row = 0; row < count; ++row) {
      for (const files::Column& column : rows.columns().members) Show(column, row, out);
      const std::string& rescued = rows.rescued()[row];
      out += rescued + '\n';
      // The library refuses half a surrogate pair and a vast exponent, which JSON allows.
      if (rescued.find_first_of("eEu", rescued.find(':')) != std::string::npos) continue;
      if (rescued.size() < 300) Must([&] { ParseJson('{' + rescued + "\"\":0}"); });
    }
  }
  return out;
}

void ReadFile(std::string_view bytes, const char* format) {
  const files::Open open = [&](const files::JobFile&) {
    return [rest = bytes](std::span<char> into) mutable {
      const size_t count = rest.copy(into.data(), into.size());
      rest.remove_prefix(count);
      return count;
    };
  };
  files::Job job{.options = {{"format", format}, {"inferTimestamp", "true"}},
                 .files = {{.size = std::ssize(bytes)}}};
  files::Survey(job, open);
  Must([&] {
    job = files::DecodeJob(files::EncodeJob(job));
    Require(ReadAll(job, open, files::kBlockBytes) == ReadAll(job, open, 1 + (bytes.size() % 40)),
            "the rows depend on where blocks are cut");
  });
}

}  // namespace

void CsvFile(std::string_view bytes) { ReadFile(bytes, "csv"); }
void JsonFile(std::string_view bytes) { ReadFile(bytes, "json"); }

}  // namespace tarn::fuzz
