#include "catalog/mount.h"

#include <algorithm>
#include <unordered_set>

#include "base/log.h"
#include "base/parallel.h"
#include "base/url.h"
#include "delta/discovery.h"

namespace tarn::catalog {
namespace {

constexpr int64_t kRequestsPerProbe = 3;
constexpr int64_t kNamesPerListRequest = 1000;
// A folder is often seen before its first commit, so each discovery tries a few of them again.
constexpr size_t kRetriesPerDiscovery = 3;

std::string FoldedName(std::string_view url) { return FoldName(BaseName(url)); }

}  // namespace

void Mount::ListTables(bool look_again, Callback<std::vector<std::string>> done) {
  if (!look_again && listed_) return done({.value = KnownNames()});
  Ask({.done = [this, done = std::move(done)](const std::optional<Error>& error) {
    if (!error) listed_ = true;
    done({.value = KnownNames(), .error = error});
  }});
}

void Mount::HasTable(std::string_view name, Callback<bool> done) {
  Find(name, [done = std::move(done)](const Outcome<TablePtr>& found) {
    done({.value = found.value != nullptr, .error = found.error});
  });
}

void Mount::LoadTable(std::string_view name, Callback<ViewPtr> done) {
  if (const TablePtr table = Match(name).value) {
    table->Load(std::move(done));
    return;
  }
  Find(name, [done = std::move(done)](const Outcome<TablePtr>& found) {
    found.value ? found.value->Load(done) : done({.error = found.error});
  });
}

std::vector<TablePtr> Mount::KnownTables() const {
  const std::scoped_lock lock(mutex_);
  std::vector<TablePtr> tables;
  tables.reserve(tables_.size());
  for (const auto& [name, table] : tables_) tables.push_back(table);
  return tables;
}

std::vector<std::string> Mount::KnownNames() const {
  std::vector<std::string> names;
  for (const TablePtr& table : KnownTables()) names.emplace_back(table->name());
  std::ranges::sort(names);
  return names;
}

// Folders may differ in letter case alone. Then only the exact name will do.
Outcome<TablePtr> Mount::Match(std::string_view name) const {
  const std::string folded = FoldName(name);
  const std::scoped_lock lock(mutex_);
  const auto [first, end] = tables_.equal_range(folded);
  for (auto it = first; it != end; ++it) {
    if (it->second->name() == name) return {.value = it->second};
  }
  if (first == end) return {};
  if (std::next(first) == end) return {.value = first->second};
  return {.error = Error(ErrorCode::kInvalidArgument, "'{}' could mean {} or {}", name,
                         first->second->FullName(), std::next(first)->second->FullName())
                       .WithHint("spell it as its folder is spelled, or rename one folder")};
}

void Mount::Find(std::string_view name, Callback<TablePtr> done) {
  Ask({.name = FoldName(name),
       .done = [this, name = std::string(name), done = std::move(done)](const auto& error) {
         done(error ? Outcome<TablePtr>{.error = error} : Match(name));
       }});
}

// Questions that arrive while others are being answered share the next round of requests.
void Mount::Ask(Question question) {
  const std::scoped_lock lock(mutex_);
  questions_.push_back(std::move(question));
  if (!std::exchange(answering_, true)) context_.looks.Post([this] { AnswerQuestions(); });
}

void Mount::AnswerQuestions() {
  std::unique_lock lock(mutex_);
  const std::vector<Question> questions = std::exchange(questions_, {});
  lock.unlock();
  Failures failures;
  const auto error = Attempt([&] { failures = Investigate(questions); });
  for (const Question& question : questions) {
    // One unreadable folder, such as lost+found, does not fail a listing.
    const auto failure = question.name ? failures.find(*question.name) : failures.end();
    question.done(failure == failures.end() ? error : failure->second);
  }
  lock.lock();
  answering_ = !questions_.empty();
  if (answering_) context_.looks.Post([this] { AnswerQuestions(); });
}

Mount::Failures Mount::Investigate(const std::vector<Question>& questions) {
  bool listing = false;
  std::unordered_set<std::string> names;
  for (const Question& question : questions) {
    listing |= !question.name;
    if (question.name) names.insert(*question.name);
  }
  // A known table can lose its log and keep its folder. Local disk is cheap enough to ask each
  // time; elsewhere a listing relies on the table's last look.
  const bool local = spec_.url.starts_with("file:");
  std::vector<std::string> urls = listing ? ListFolders() : FoldersFor(names);
  std::erase_if(urls, [&](const std::string& url) {
    if (names.contains(FoldedName(url))) return false;
    const TablePtr known = Known(url);
    return !listing || (known && !local && !known->Status().missing);
  });
  return Probe(urls);
}

// Where tables of these folded names may lie. Known ones need no listing.
std::vector<std::string> Mount::FoldersFor(const std::unordered_set<std::string>& names) {
  std::vector<std::string> urls;
  for (const std::string& name : names) {
    const TablePtr known = Match(name).value;
    if (!known) return ListFolders();
    urls.push_back(known->url());
  }
  return urls;
}

int64_t Mount::Discover() {
  const std::vector<std::string> folders = ListFolders();
  std::vector<std::string> urls;
  std::set<std::string> others;
  for (const std::string& url : folders) {
    const TablePtr known = Known(url);
    if (!known && other_folders_.contains(url)) {
      others.insert(url);
    } else if (!known || known->Status().missing) {
      urls.push_back(url);
    }
  }
  const size_t retries = std::min(others.size(), kRetriesPerDiscovery);
  for (size_t i = 0; i < retries; ++i) {
    const auto next = others.upper_bound(last_retried_);
    last_retried_ = next == others.end() ? *others.begin() : *next;
    urls.push_back(last_retried_);
  }
  const Failures failures = Probe(urls);
  for (const std::string& url : urls) {
    const auto failure = failures.find(FoldedName(url));
    if (Known(url) || !others.insert(url).second || failure == failures.end()) continue;
    Log(LogLevel::kWarning, "cannot read a mounted folder").With("error", failure->second.what());
  }
  other_folders_ = std::move(others);
  const bool probes_root = folders.size() == other_folders_.size() || Known(spec_.url);
  return 1 + std::ssize(folders) / kNamesPerListRequest +
         kRequestsPerProbe * static_cast<int64_t>(retries + (probes_root ? 1 : 0));
}

// Returns the URLs at which tables may lie, and forgets the tables that lay elsewhere.
std::vector<std::string> Mount::ListFolders() {
  const std::vector<TablePtr> known = KnownTables();
  // A table's own folder can hold a million files, so it is ruled out before any listing.
  const bool may_be_table = known.empty() || Known(spec_.url);
  std::vector<std::string> urls;
  if (may_be_table && delta::IsDeltaTable(context_.store, spec_.url)) {
    urls = {spec_.url};
  } else {
    for (const ObjectInfo& entry : context_.store.List(spec_.url, "")) {
      if (entry.is_folder) urls.push_back(JoinUrl(spec_.url, entry.name));
    }
  }
  const std::unordered_set<std::string_view> present(urls.begin(), urls.end());
  for (const TablePtr& table : known) {
    if (!present.contains(table->url())) Record(table->url(), false);
  }
  return urls;
}

Mount::Failures Mount::Probe(const std::vector<std::string>& urls) {
  Failures failures;
  std::mutex failures_mutex;
  ParallelFor(urls.size(), context_.store.RequestsPerCore(spec_.url), [&](size_t index, size_t) {
    if (context_.stopping) throw ShuttingDown();
    const std::string& url = urls[index];
    if (auto error = Attempt([&] { Record(url, delta::IsDeltaTable(context_.store, url)); })) {
      const std::scoped_lock lock(failures_mutex);
      failures.emplace(FoldedName(url), *std::move(error));
    }
  });
  return failures;
}

TablePtr Mount::Known(std::string_view url) const {
  const TablePtr table = Match(BaseName(url)).value;
  return table && table->url() == url ? table : nullptr;
}

void Mount::Record(const std::string& url, bool is_table) {
  std::string name = FoldedName(url);
  const std::scoped_lock lock(mutex_);
  const auto [first, end] = tables_.equal_range(name);
  const auto known = std::find_if(first, end, [&](auto& it) { return it.second->url() == url; });
  if (is_table && known == end) {
    const RelationName relation{{spec_.catalog, {spec_.schema}}, std::string(BaseName(url))};
    std::string output = context_.settings.output;
    if (!output.empty())
      output += fmt::format("/{}/{}/{}", spec_.catalog, spec_.schema, relation.name);
    auto table = std::make_shared<MountedTable>(context_, relation, url, std::move(output));
    context_.on_activity(tables_.emplace(std::move(name), std::move(table))->second);
  } else if (!is_table && known != end) {
    known->second->Retire();
    tables_.erase(known);
  }
}

TablePtr Mount::Holding(std::string_view url) {
  if (!IsWithin(url, spec_.url)) return nullptr;
  const std::string_view folder = url.substr(0, url.find('/', spec_.url.size() + 1));
  const auto known = [&] {
    const TablePtr whole = Known(spec_.url);
    return whole ? whole : Known(folder);
  };
  if (TablePtr table = known()) return table;
  // The table may be newer than the last discovery.
  Investigate({{.name = FoldedName(folder)}, {.name = FoldedName(spec_.url)}});
  return known();
}

void Mount::Abandon(const Error& error) {
  std::unique_lock lock(mutex_);
  const std::vector<Question> questions = std::exchange(questions_, {});
  lock.unlock();
  for (const Question& question : questions) question.done(error);
  for (const TablePtr& table : KnownTables()) table->Abandon(error);
}

}  // namespace tarn::catalog
