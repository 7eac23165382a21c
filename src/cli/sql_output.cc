#include "cli/sql_output.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <cstdio>

#include "base/json_writer.h"
#include "cli/report.h"

namespace tarn::cli {
namespace {

using Columns = std::vector<sql::Column>;

// A longer value overflows its column, rather than widen every row.
constexpr size_t kMaxColumnWidth = 120;

bool IsPlain(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

// In terminal cells, which is what fmt pads by.
size_t WidthOf(std::string_view text) {
  if (IsPlain(text)) return std::min(text.size(), kMaxColumnWidth);
  return kMaxColumnWidth - (fmt::formatted_size("{:<{}}", text, kMaxColumnWidth) - text.size());
}

// Its columns are as wide as the rows so far need.
class Table : public Printer {
 public:
  std::string Begin(const Columns& columns) override {
    rows_ = 0;
    header_.clear();
    for (const sql::Column& column : columns) header_.push_back(Printable(column.name));
    widths_.assign(columns.size(), 0);
    Widen(header_);
    return "";
  }

  std::string Add(Cells cells) override {
    if (widths_.empty()) return "";
    std::vector<std::string> texts;
    for (const auto& cell : cells) {
      const std::string_view text = cell.value_or("NULL");
      texts.push_back(IsPlain(text) ? std::string(text) : Printable(text));
    }
    Widen(texts);
    std::vector<std::string> header = std::exchange(header_, {});
    for (size_t i = 0; rows_ == 0 && i < widths_.size(); ++i) header.emplace_back(widths_[i], '-');
    rows_ += cells.size() / widths_.size();
    return Lines(header) + Lines(texts);
  }

  std::string End() override {
    return widths_.empty() ? "OK\n" : fmt::format("({} row{})\n", rows_, rows_ == 1 ? "" : "s");
  }

 private:
  void Widen(const std::vector<std::string>& texts) {
    for (size_t i = 0; i < texts.size(); ++i) {
      size_t& width = widths_[i % widths_.size()];
      width = std::max(width, WidthOf(texts[i]));
    }
  }

  std::string Lines(const std::vector<std::string>& texts) const {
    std::string lines;
    for (size_t i = 0; i < texts.size(); ++i) {
      const size_t column = i % widths_.size();
      const bool last = column + 1 == widths_.size();
      lines.append(texts[i]).append(last ? 1 : widths_[column] - WidthOf(texts[i]) + 2,
                                    last ? '\n' : ' ');
    }
    return lines;
  }

  std::vector<std::string> header_;  // until it is shown
  std::vector<size_t> widths_;
  size_t rows_ = 0;
};

class Csv : public Printer {
 public:
  std::string Begin(const Columns& columns) override {
    width_ = columns.size();
    std::vector<std::optional<std::string_view>> names;
    for (const sql::Column& column : columns) names.emplace_back(column.name);
    return Add(names);
  }

  std::string Add(Cells cells) override {
    std::string text;
    for (size_t column = 0; const auto& cell : cells) {
      if (cell) AppendField(*cell, text);
      if (++column == width_) column = 0;
      text += column == 0 ? '\n' : ',';
    }
    return text;
  }

  std::string End() override { return ""; }

 private:
  static void AppendField(std::string_view field, std::string& out) {
    const auto is_special = [](char c) { return c == ',' || c == '"' || c == '\r' || c == '\n'; };
    if (!field.empty() && std::ranges::none_of(field, is_special)) {
      out += field;
      return;
    }
    out += '"';
    for (const char c : field) out.append(c == '"' ? 2 : 1, c);
    out += '"';
  }

  size_t width_ = 0;
};

class Objects : public Printer {
 public:
  std::string Begin(const Columns& columns) override {
    columns_ = columns;
    started_ = false;
    return "[";
  }

  std::string Add(Cells cells) override {
    JsonWriter out;
    for (size_t column = 0; const auto& cell : cells) {
      if (column == 0) out.BeginObject();
      const auto& [name, type] = columns_[column];
      out.Key(name);
      if (!cell) {
        out.Raw("null");
      } else if (type.IsNested()) {
        WriteNested(parser_.parse(simdjson::padded_string(*cell)), type, out);
      } else {
        type.kind == TypeKind::kVariant ? out.Raw(*cell) : WriteFlat(*cell, type, out);
      }
      if (++column < columns_.size()) continue;
      column = 0;
      out.EndObject();
    }
    return (!cells.empty() && std::exchange(started_, true) ? "," : "") + out.Take();
  }

  std::string End() override { return "]\n"; }

 private:
  // JSON has no NaN or Infinity, so those stay strings.
  static JsonWriter& WriteFlat(std::string_view text, const Type& type, JsonWriter& out) {
    const bool is_bare = type.kind >= TypeKind::kBoolean && type.kind <= TypeKind::kDecimal;
    return is_bare && !text.ends_with("NaN") && !text.ends_with("Infinity") ? out.Raw(text)
                                                                            : out.Value(text);
  }

  // The server sends each flat value in it as a string.
  static void WriteNested(simdjson::dom::element value, const Type& type, JsonWriter& out) {
    if (value.is_null()) {
      out.Raw("null");
    } else if (!type.IsNested()) {
      WriteFlat(std::string_view(value), type, out);
    } else if (type.kind == TypeKind::kList) {
      out.BeginArray();
      for (const auto element : simdjson::dom::array(value))
        WriteNested(element, type.fields[0].type, out);
      out.EndArray();
    } else {
      out.BeginObject();
      for (size_t i = 0; const auto [key, member] : simdjson::dom::object(value)) {
        WriteNested(member, type.fields.at(type.kind == TypeKind::kMap ? 1 : i++).type,
                    out.Key(key));
      }
      out.EndObject();
    }
  }

  Columns columns_;
  bool started_ = false;
  simdjson::dom::parser parser_;
};

}  // namespace

std::unique_ptr<Printer> TablePrinter() { return std::make_unique<Table>(); }
std::unique_ptr<Printer> CsvPrinter() { return std::make_unique<Csv>(); }
std::unique_ptr<Printer> JsonPrinter() { return std::make_unique<Objects>(); }

void Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error(ErrorCode::kStorage, "cannot write to stdout");
  }
}

}  // namespace tarn::cli
