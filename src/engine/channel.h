// The messages between the server and a worker process: one request, then one reply.
#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace arrow {
class RecordBatch;
class Schema;
}  // namespace arrow

namespace tarn::engine {

enum class Kind : uint8_t {
  // Requests.
  kBegin,    // fields: scratch folder, memory in bytes, threads
  kReach,    // fields: local paths, and ports in decimal
  kThreads,  // their new number, in decimal
  kExecute,  // SQL
  kQuery,    // SQL; answered as kNext is
  kNext,     // answered by kRows or kLastRows
  kSupply,   // a table's name, NUL, and rows
  kPack,     // a PackJob; answered by kDone with its files
  kEnd,      // answered by kReady
  // Replies.
  kReady,  // for a new database, with the bytes by which the process has grown
  kDone,
  kRows,
  kLastRows,
  kFailed,  // DuckDB's message
};

struct Message {
  Kind kind = Kind::kDone;
  std::string body;
};

// The exit code of a worker that the system refused memory.
inline constexpr int kOutOfMemoryExit = 12;
// The most that the server takes in one reply. Batches are cut, so this limits a row.
inline constexpr size_t kMaxReplyBytes = size_t{256} << 20;

// Returns when the socket is ready for these poll events, or throws.
using Wait = std::function<void(short events)>;

// These return false or nullopt if the other side has gone.
bool Send(int socket, Kind kind, std::string_view body, const Wait& wait);
std::optional<Message> Receive(int socket, const Wait& wait);

// Each field ends with a NUL.
std::string JoinFields(std::span<const std::string> fields);
std::vector<std::string> SplitFields(std::string_view body);

struct Rows {
  std::shared_ptr<arrow::Schema> schema;
  std::vector<std::shared_ptr<arrow::RecordBatch>> batches;
};

// An Arrow IPC stream.
std::string EncodeRows(const Rows& rows);
Rows DecodeRows(std::string bytes);

}  // namespace tarn::engine
