#include "files/blocks.h"

#include <algorithm>

#include "base/error.h"
#include "files/json_text.h"

namespace tarn::files {
namespace {

// From which a file's layout is found.
constexpr size_t kHeadBytes = 1 << 20;

}  // namespace

class Blocks::File {
 public:
  File(const Blocks& blocks, size_t index) : blocks_(blocks), shape_{.file = index} {}

  const JobFile& file() const { return blocks_.job_.files[shape_.file]; }

  void Next(Block& block) {
    std::string text = std::move(block.text);  // for its capacity
    text = left_;
    if (!read_) Start(text);
    size_t whole = 0;
    // Doubling keeps the time linear in a long record's size.
    for (size_t wanted = blocks_.block_bytes_; whole == 0; wanted *= 2) {
      if (text.size() > kMaxRecordBytes) {
        throw Error(ErrorCode::kLimitExceeded, "a record is larger than {}",
                    FormatByteSize(kMaxRecordBytes))
            .WithHint("look for a quote or a brace that is not closed");
      }
      Fill(text, wanted);
      block.is_last = ended_ && text.size() <= wanted;
      const std::string_view head = std::string_view(text).substr(0, wanted);
      if (block.is_last) break;
      whole = shape_.csv ? CutCsv(head, shape_.csv->dialect) : CutJson(head, shape_.spans_lines);
    }
    if (block.is_last) whole = text.size();
    left_.assign(text, whole);
    text.resize(whole);
    shape_.is_last = block.is_last;
    block = shape_;
    block.text = std::move(text);
    ++shape_.number;
  }

 private:
  void Fill(std::string& text, size_t wanted) {
    while (!ended_ && text.size() < wanted) {
      // Most small files need no large buffer.
      const size_t had = text.size();
      const size_t step = std::max(had, static_cast<size_t>(file().size) + 1);
      text.resize(std::min(wanted, had + step));
      const size_t count = read_(std::span(text).subspan(had));
      ended_ = had + count < text.size();
      text.resize(had + count);
    }
  }

  void Start(std::string& text) {
    const Options& options = blocks_.options_;
    read_ = Decode(blocks_.open_(file()), options.encoding);
    Fill(text, kHeadBytes);
    if (options.format == Format::kJson) {
      shape_.spans_lines = options.multi_line == true || SpansLines(text);
      return;
    }
    shape_.csv = std::make_shared<CsvLayout>(
        FindLayout(text, ended_, options, options.schema.empty() ? Type() : blocks_.job_.declared));
    text.erase(0, shape_.csv->first_byte);
  }

  const Blocks& blocks_;
  Block shape_;  // the next block, less its text
  Read read_;
  std::string left_;
  bool ended_ = false;
};

Blocks::Blocks(const Job& job, const Options& options, Open open, size_t block_bytes)
    : job_(job), options_(options), open_(std::move(open)), block_bytes_(block_bytes) {}

Blocks::~Blocks() = default;

bool Blocks::Next(Block& block) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !idle_.empty() || started_ < job_.files.size() || busy_ == 0; });
  if (idle_.empty()) {
    if (started_ == job_.files.size()) return false;
    idle_.push_back(std::make_unique<File>(*this, started_++));
  }
  std::unique_ptr<File> file = std::move(idle_.front());
  idle_.pop_front();
  const std::string& path = file->file().path;
  ++busy_;
  lock.unlock();
  const auto release = [&](bool has_more) {
    lock.lock();
    --busy_;
    if (has_more) idle_.push_back(std::move(file));
    file.reset();
    lock.unlock();
    changed_.notify_all();
  };
  try {
    file->Next(block);
    release(!block.is_last);
    RepairUtf8(block.text, options_);
  } catch (const Error& error) {
    if (file) release(false);
    throw error.In(path);
  }
  return true;
}

const Record* Records::Next() {
  const auto take = [&] {
    return block_.csv ? NextRow() : TakeJson(rest_, block_.spans_lines, record_, arena_);
  };
  while (take()) {
    if (record_.malformed.empty() || options_.mode != Mode::kDropMalformed) return &record_;
  }
  return nullptr;
}

std::string_view Records::NameAt(size_t index) {
  if (index < block_.csv->names.size()) return block_.csv->names[index];
  while (places_.size() <= index) places_.push_back(NameOfPlace(places_.size()));
  return places_[index];
}

bool Records::NextRow() {
  const CsvLayout& layout = *block_.csv;
  // Files that were joined have their header again.
  const auto is_header = [&] {
    return layout.header.size() > 1 &&
           std::ranges::equal(row_.cells, layout.header, {}, &Cell::text);
  };
  do {
    if (!TakeRow(rest_, true, layout.dialect, row_, arena_)) return false;
  } while (row_.IsBlank() || is_header());
  record_.cause = layout.remarks.Explain(row_);
  record_.malformed = row_.malformed || !record_.cause.empty() ? row_.text : "";
  if (!record_.cause.empty()) row_.cells.clear();
  record_.nodes.resize(row_.cells.size() + 1);
  record_.nodes[0] = {.size = static_cast<uint32_t>(record_.nodes.size()),
                      .kind = Node::Kind::kObject};
  for (size_t i = 0; i < row_.cells.size(); ++i) {
    auto [text, quoted] = row_.cells[i];
    if (options_.trim_right && !quoted) text = text.substr(0, text.find_last_not_of(" \t") + 1);
    Node::Kind kind = Node::Kind::kCell;
    if (!layout.names.empty() && i >= layout.names.size()) kind = Node::Kind::kSurplus;
    if (text.empty() || text == options_.null_value) kind = Node::Kind::kNull;
    record_.nodes[i + 1] = {.key = NameAt(i), .text = text, .kind = kind};
  }
  return true;
}

}  // namespace tarn::files
