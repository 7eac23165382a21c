#include "files/decoding.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/util/compression.h>
#include <arrow/util/utf8.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/error.h"

namespace tarn::files {
namespace {

using namespace std::string_view_literals;

constexpr size_t kStepBytes = 1 << 20;
constexpr std::string_view kEncodingHint =
    "name its encoding, as in encoding => 'windows-1252', 'windows-1250' or 'Shift_JIS'";

// Returns the first bytes, which `read` will give again.
std::string Peek(Read& read) {
  std::string head(10, '\0');
  head.resize(read(head));
  read = [left = head, rest = std::move(read)](std::span<char> into) mutable {
    const size_t count = left.copy(into.data(), into.size());
    left.erase(0, count);
    return count + rest(into.subspan(count));
  };
  return head;
}

template <typename T>
T Unwrap(arrow::Result<T> result) {
  if (result.ok()) return std::move(result).ValueUnsafe();
  throw Error(ErrorCode::kInvalidArgument, "cannot decompress it: {}", result.status().message())
      .WithHint("replace the file, or leave it out with pathGlobFilter");
}

class Stream final : public arrow::io::InputStream {
 public:
  explicit Stream(files::Read read) : read_(std::move(read)) {}

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return arrow::Status::NotImplemented("Tell"); }
  arrow::Result<int64_t> Read(int64_t size, void* out) override {
    return static_cast<int64_t>(read_({static_cast<char*>(out), static_cast<size_t>(size)}));
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    std::string bytes(size, '\0');
    bytes.resize(read_(bytes));
    return arrow::Buffer::FromString(std::move(bytes));
  }

 private:
  files::Read read_;
};

Read Decompress(Read read) {
  const std::string head = Peek(read);
  auto kind = arrow::Compression::UNCOMPRESSED;
  if (head.starts_with("\x1f\x8b")) kind = arrow::Compression::GZIP;
  if (head.starts_with("\x28\xb5\x2f\xfd")) kind = arrow::Compression::ZSTD;
  if (head.starts_with("BZh") && head.ends_with("1AY&SY")) kind = arrow::Compression::BZ2;
  if (kind == arrow::Compression::UNCOMPRESSED) return read;
  const std::shared_ptr codec = Unwrap(arrow::util::Codec::Create(kind));
  const auto stream =
      Unwrap(arrow::io::CompressedInputStream::Make(codec.get(), std::make_shared<Stream>(read)));
  return [codec, stream](std::span<char> into) {
    return static_cast<size_t>(Unwrap(stream->Read(std::ssize(into), into.data())));
  };
}

class Converter {
 public:
  explicit Converter(const std::string& encoding) : state_(iconv_open("UTF-8", encoding.c_str())) {
    if (reinterpret_cast<intptr_t>(state_) != -1) return;
    throw Error(ErrorCode::kInvalidArgument, "there is no encoding {:.100}", encoding);
  }
  ~Converter() { iconv_close(state_); }
  Converter(const Converter&) = delete;

  // Leaves in `bytes` the start of a last character. Returns false if they are not of the encoding.
  bool Convert(std::string& bytes, std::string& text) {
    char* in = bytes.data();
    size_t in_left = bytes.size();
    size_t out_left = 4 * in_left;
    text.resize(text.size() + out_left);
    char* out = text.data() + text.size() - out_left;
    const bool fits = iconv(state_, &in, &in_left, &out, &out_left) != SIZE_MAX || errno != EILSEQ;
    text.resize(text.size() - out_left);
    bytes.erase(0, bytes.size() - in_left);
    return fits;
  }

 private:
  iconv_t state_;
};

Read Transcode(Read read, const std::string& encoding) {
  return [read = std::move(read), encoding, converter = std::make_shared<Converter>(encoding),
          bytes = std::string(), text = std::string()](std::span<char> into) mutable {
    for (size_t count = 1; text.size() < into.size() && count > 0;) {
      const size_t kept = bytes.size();
      bytes.resize(kept + kStepBytes);
      count = read(std::span(bytes).subspan(kept));
      bytes.resize(kept + count);
      if (converter->Convert(bytes, text) && (count > 0 || bytes.empty())) continue;
      throw Error(ErrorCode::kInvalidArgument, "it is not all {}", encoding)
          .WithHint(std::string(kEncodingHint));
    }
    const size_t count = text.copy(into.data(), into.size());
    text.erase(0, count);
    return count;
  };
}

// Nothing tells Windows' Western, Central European and Turkish code pages apart, so only the signs
// that they share can be read. Other scripts have many such bytes in a row.
bool MeansOneThing(std::string_view line) {
  constexpr std::string_view kShared =
      "\x80\xb0\xc1\xc2\xc4\xc7\xc9\xcb\xcd\xce\xd3\xd4\xd6\xd7\xda\xdc\xdf"
      "\xe1\xe2\xe4\xe7\xe9\xeb\xed\xee\xf3\xf4\xf6\xf7\xfa\xfc";
  for (size_t start = 0, at = 0; at <= line.size(); ++at) {
    if (at < line.size() && kShared.find(line[at]) != kShared.npos) continue;
    if (at < line.size() && (line[at] & 0x80) != 0) return false;
    const std::string_view run = line.substr(start, at - start);
    if (run.size() > 2 || (!run.empty() && arrow::util::ValidateUTF8(run))) return false;
    start = at + 1;
  }
  return true;
}

}  // namespace

Read Decode(Read bytes, const std::string& encoding) {
  Read read = Decompress(std::move(bytes));
  const std::string head = Peek(read);
  std::string found = AsciiLower(encoding);
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) found = "UTF-16";
  if (head.starts_with("\xff\xfe\0\0"sv) || head.starts_with("\0\0\xfe\xff"sv)) found = "UTF-32";
  if (head.starts_with("\xef\xbb\xbf")) {
    std::string mark(3, '\0');
    read(mark);
    return read;
  }
  if (!found.empty() && found != "utf-8" && found != "utf8") return Transcode(read, found);
  if (head.find('\0') == std::string::npos && !head.starts_with("PAR1") &&
      !head.starts_with("PK\3\4") && !head.starts_with("\xd0\xcf\x11\xe0")) {
    return read;
  }
  throw Error(ErrorCode::kInvalidArgument, "it is not text, or is UTF-16 with no byte order mark")
      .WithHint(
          "save a workbook as CSV, leave the file out with pathGlobFilter, or add encoding => "
          "'UTF-16LE'");
}

void RepairUtf8(std::string& text, const Options& options) {
  arrow::util::InitializeUTF8();
  if (arrow::util::ValidateUTF8(text)) return;
  Converter western("WINDOWS-1252");
  std::string repaired;
  // One line of JSON may hold every record, and a fault in one must spare the rest.
  const char* ends = options.format == Format::kJson ? "\r\n{}" : "\r\n";
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line =
        rest.substr(0, std::min(rest.find_first_of(ends), rest.size()) + 1);
    rest.remove_prefix(line.size());
    std::string bytes(line);
    std::string converted;
    if (arrow::util::ValidateUTF8(line)) {
      repaired += line;
    } else if (options.encoding.empty() && MeansOneThing(line) &&
               western.Convert(bytes, converted)) {
      repaired += converted;
    } else if (options.format == Format::kJson) {
      for (const uint8_t c : line) {
        repaired += c < 0x80 ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
      }
    } else {
      throw Error(ErrorCode::kInvalidArgument, "the line {} is not UTF-8", Excerpt(line, options))
          .WithHint(std::string(kEncodingHint));
    }
  }
  text = std::move(repaired);
}

}  // namespace tarn::files
