// A schema whose tables are the Delta tables in one folder.
#pragma once
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "catalog/mounted_table.h"

namespace tarn::catalog {

using TablePtr = std::shared_ptr<MountedTable>;

// Storage is the truth, and the tables known here only spare requests. A client's name is matched
// against listed folders, and never becomes part of a path. Safe to share between threads.
class Mount {
 public:
  Mount(Context& context, MountSpec spec) : context_(context), spec_(std::move(spec)) {}

  const MountSpec& spec() const { return spec_; }

  // These look at storage after they are called, and never block.
  void Find(std::string_view name, Callback<TablePtr> done);
  void HasTable(std::string_view name, Callback<bool> done);
  void LoadTable(std::string_view name, Callback<ViewPtr> done);
  // Gives sorted names. Without `look_again`, those already known will do.
  void ListTables(bool look_again, Callback<std::vector<std::string>> done);

  // Reads nothing.
  std::vector<TablePtr> KnownTables() const;

  // Blocks to find tables that have appeared or vanished. Returns about how many requests it will
  // take to do so again, if nothing changes.
  int64_t Discover();

  // The table in which `url` lies, or null. It may block.
  TablePtr Holding(std::string_view url);

  // Answers the requests that are still waiting, with `error`.
  void Abandon(const Error& error);

 private:
  // Asks whether a table of this folded name exists, or with no name, which tables do.
  struct Question {
    std::optional<std::string> name;
    std::function<void(const std::optional<Error>&)> done;
  };
  // By folded name.
  using Failures = std::map<std::string, Error>;

  std::vector<std::string> KnownNames() const;
  Outcome<TablePtr> Match(std::string_view name) const;
  void Ask(Question question);
  void AnswerQuestions();
  Failures Investigate(const std::vector<Question>& questions);

  std::vector<std::string> ListFolders();
  std::vector<std::string> FoldersFor(const std::unordered_set<std::string>& names);
  Failures Probe(const std::vector<std::string>& urls);
  TablePtr Known(std::string_view url) const;
  void Record(const std::string& url, bool is_table);

  Context& context_;
  const MountSpec spec_;

  std::atomic<bool> listed_ = false;
  mutable std::mutex mutex_;
  std::multimap<std::string, TablePtr> tables_;  // by folded name
  std::vector<Question> questions_;
  bool answering_ = false;

  // Discover's own: the folders that held no table, and the last one that it tried again.
  std::set<std::string> other_folders_;
  std::string last_retried_;
};

}  // namespace tarn::catalog
