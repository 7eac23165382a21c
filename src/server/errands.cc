#include "server/errands.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/ids.h"
#include "base/log.h"
#include "metastore/replica_queries.h"

namespace tarn::server {
namespace {

using metastore::Connection;

constexpr std::string_view kTopic = "errand";  // by the replica that is asked
constexpr int64_t kPatienceMs = 30 * kSecondMs;
constexpr size_t kStatusDigits = 3;

Error NoReplica() { return {ErrorCode::kNotFound, "its replica is no longer running"}; }

}  // namespace

void Errands::Offer(Serve serve) {
  serve_ = std::move(serve);
  catalog::Changes& changes = catalog_.ledger().changes();
  if (!catalog_.ledger().shared()) return;
  changes.Follow(kTopic, catalog::Changes::Stage::kLearn,
                 [this, &changes](Connection&, const catalog::Changes::Keys* keys) {
                   if (keys != nullptr && !keys->contains(changes.replica())) return;
                   answerers_.Post([this] { TakeQuestions(); });
                 });
}

bool Errands::IsOther(const std::string& replica) const {
  return catalog_.ledger().shared() && replica != catalog_.ledger().changes().replica();
}

void Errands::Ask(std::string replica, std::string question, Done done) {
  askers_.Post(
      [this, replica = std::move(replica), question = std::move(question), done = std::move(done)] {
        Response response;
        const auto error = Attempt([&] { response = Await(replica, question); });
        done(response, error);
      });
}

void Errands::Stop() {
  askers_.Stop();
  answerers_.Stop();
}

Response Errands::Await(const std::string& replica, const std::string& question) {
  catalog::Ledger& ledger = catalog_.ledger();
  const std::string id = RandomUuid();
  catalog::Caller server;
  ledger.Write(server, [&](Connection& db) {
    if (!HasReplica(db, replica)) throw NoReplica();
    InsertErrand(db, {id, question}, replica, SharedNowMs(db));
    server.Announce(kTopic, replica);
  });
  std::string sealed;
  const int64_t start_ms = SteadyMs();
  while (sealed.empty()) {
    const int64_t waited_ms = SteadyMs() - start_ms;
    if (catalog_.stopping()) throw catalog::ShuttingDown();
    if (waited_ms > kPatienceMs) {
      throw Error(ErrorCode::kUnavailable, "its replica does not answer").WithHint("try again");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(std::max<int64_t>(waited_ms / 10, 10)));
    ledger.metastore().Peek([&](Connection& db) {
      sealed = LoadAnswer(db, id);
      if (sealed.empty() && !HasReplica(db, replica)) throw NoReplica();
    });
  }
  // A later errand sweeps it away if this fails.
  Attempt([&] { ledger.metastore().Write([&](Connection& db) { DeleteErrand(db, id); }); });
  const std::string answer = catalog_.vault().Open(sealed);
  Response response = JsonResponse(answer.substr(kStatusDigits));
  response.status = ParseInteger<int>(answer.substr(0, kStatusDigits)).value();
  return response;
}

void Errands::TakeQuestions() {
  std::vector<metastore::Errand> errands;
  catalog_.ledger().metastore().Write(
      [&](Connection& db) { errands = TakeErrands(db, catalog_.ledger().changes().replica()); });
  for (const metastore::Errand& errand : errands) {
    serve_(errand.question, [this, id = errand.id](const Response& said) { Answer(id, said); });
  }
}

// Sealed, as it may hold rows or a new secret.
void Errands::Answer(const std::string& id, const Response& response) {
  const auto error = Attempt([&] {
    const std::string sealed =
        catalog_.vault().Seal(std::to_string(response.status) + *response.body);
    catalog_.ledger().metastore().Write([&](Connection& db) { SetAnswer(db, id, sealed); });
  });
  if (error) Log(LogLevel::kWarning, "cannot answer a replica").With("error", error->what());
}

}  // namespace tarn::server
