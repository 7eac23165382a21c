// Has another replica answer a request about what only its memory holds, such as a statement that
// it is running. Question and answer go through the metastore, so replicas need no route to each
// other.
#pragma once
#include <functional>
#include <optional>
#include <string>

#include "base/worker_pool.h"
#include "catalog/catalog.h"
#include "server/http.h"

namespace tarn::server {

// Safe to share between threads, and only Stop blocks.
class Errands {
 public:
  // It must see to it that `respond` is called, on a thread that may block.
  using Serve = std::function<void(const std::string& question, const Responder& respond)>;
  // Gets a response with a JSON body, or else kNotFound if no such replica is running, or another
  // failure.
  using Done = std::function<void(const Response& response, const std::optional<Error>& error)>;

  explicit Errands(catalog::Catalog& catalog) : catalog_(catalog) {}
  ~Errands() { Stop(); }

  // Answers the other replicas from now on. To be called once, before the server serves.
  void Offer(Serve serve);
  // False for this replica, and where there are no others.
  bool IsOther(const std::string& replica) const;
  void Ask(std::string replica, std::string question, Done done);
  void Stop();

 private:
  Response Await(const std::string& replica, const std::string& question);
  void TakeQuestions();
  void Answer(const std::string& id, const Response& response);

  catalog::Catalog& catalog_;
  Serve serve_;
  WorkerPool askers_{64};
  WorkerPool answerers_{8};
};

}  // namespace tarn::server
