#include "engine/channel.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/bytes.h"
#include "schema/type.h"
#include "storage/parquet_file.h"

namespace tarn::engine {
namespace {

constexpr std::string_view kWhat = "a worker's rows";
// A map takes two of Arrow's levels.
constexpr int kMaxArrowDepth = 2 * kMaxTypeDepth;

template <typename Call>
bool Transfer(size_t size, short events, const Wait& wait, const Call& call) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = call(done);
    if (count > 0) {
      done += count;
    } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      wait(events);
    } else {
      return false;
    }
  }
  return true;
}

bool Write(int socket, std::string_view bytes, const Wait& wait) {
  return Transfer(bytes.size(), POLLOUT, wait, [&](size_t done) {
    return send(socket, bytes.data() + done, bytes.size() - done, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

bool Read(int socket, std::span<char> into, const Wait& wait) {
  return Transfer(into.size(), POLLIN, wait, [&](size_t done) {
    return recv(socket, into.data() + done, into.size() - done, MSG_DONTWAIT);
  });
}

}  // namespace

bool Send(int socket, Kind kind, std::string_view body, const Wait& wait) {
  std::string header(1, static_cast<char>(kind));
  AppendLittleEndian<uint64_t>(body.size(), header);
  // One write wakes the other side once.
  if (body.size() < 65536) return Write(socket, header.append(body), wait);
  return Write(socket, header, wait) && Write(socket, body, wait);
}

std::optional<Message> Receive(int socket, const Wait& wait) {
  std::array<char, 9> header{};
  if (!Read(socket, header, wait)) return std::nullopt;
  Message message{.kind = static_cast<Kind>(header[0])};
  const auto size = LoadLittleEndian<uint64_t>(&header[1]);
  if (message.kind >= Kind::kReady && size > kMaxReplyBytes) return std::nullopt;
  message.body.resize(size);
  if (!Read(socket, message.body, wait)) return std::nullopt;
  return message;
}

std::string JoinFields(std::span<const std::string> fields) {
  std::string body;
  for (const std::string& field : fields) body.append(field).push_back('\0');
  return body;
}

std::vector<std::string> SplitFields(std::string_view body) {
  std::vector<std::string> fields;
  for (size_t end = 0; (end = body.find('\0')) != std::string_view::npos;) {
    fields.emplace_back(body.substr(0, end));
    body.remove_prefix(end + 1);
  }
  return fields;
}

std::string EncodeRows(const Rows& rows) {
  const auto out = Check(arrow::io::BufferOutputStream::Create(), kWhat);
  const arrow::ipc::IpcWriteOptions options{.max_recursion_depth = kMaxArrowDepth,
                                            .use_threads = false};
  const auto writer = Check(arrow::ipc::MakeStreamWriter(out, rows.schema, options), kWhat);
  for (const auto& batch : rows.batches) Check(writer->WriteRecordBatch(*batch), kWhat);
  Check(writer->Close(), kWhat);
  return Check(out->Finish(), kWhat)->ToString();
}

Rows DecodeRows(std::string bytes) {
  const auto in =
      std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes)));
  const arrow::ipc::IpcReadOptions options{.max_recursion_depth = kMaxArrowDepth,
                                           .use_threads = false};
  const auto reader = Check(arrow::ipc::RecordBatchStreamReader::Open(in, options), kWhat);
  return {reader->schema(), Check(reader->ToRecordBatches(), kWhat)};
}

}  // namespace tarn::engine
