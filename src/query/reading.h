// The state behind a Query: what its texts have named, and what each name turned out to mean.
#pragma once
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "catalog/securable.h"
#include "catalog/views.h"
#include "query/query.h"
#include "query/translator.h"

namespace tarn::query {

// What lasts for all of a statement's texts.
class Reading {
 public:
  Reading(Services& its_services, catalog::Caller& its_caller, Context its_context);

  engine::Worker& worker();
  // What the invoker may see of a table. The caller has authorised it.
  table::SnapshotPtr Load(const catalog::RelationName& name, const table::AsOf& as_of);
  const catalog::DefinedView& LoadView(const catalog::RelationName& name);
  void NoteSource(const catalog::RelationName& name);
  // Each source counts as read once, and not while the text is only checked or explained.
  void CountReads();

  // current_user(), current_date() and the others that depend on who asks, or when. Nullopt if
  // `name` is none of them.
  std::optional<Term> SessionFunction(const std::string& name, const Terms& args);

  Services& services;
  catalog::Caller& caller;
  const Context context;
  catalog::Caller invoker;
  std::vector<catalog::RelationName> sources;
  Dependence dependence;

 private:
  Term IsMember(const Term& group);

  struct Loaded {
    std::string key;
    table::AsOf as_of;
    table::SnapshotPtr snapshot;
  };

  const int64_t now_ms_;
  size_t counted_ = 0;  // of the sources
  std::vector<Loaded> loaded_;
  std::map<std::string, catalog::DefinedView> views_;  // by key
  std::unique_ptr<engine::Worker> worker_;
};

// One use of a table. Its files are chosen last, when every condition on it is known.
struct Scan {
  catalog::RelationName name;
  table::SnapshotPtr snapshot;  // null for a system table
  Type system_columns;
  std::optional<catalog::Caller> reader;
  bool concealed = false;  // the caller reaches it only through a view or a function
};

// One text on its way to SQL, with the views and functions in it.
struct Work {
  Reading& reading;
  Translation translation;
  std::deque<Scan> scans;
  std::vector<std::string> open;  // the keys of the views and functions being written out
  int expansions = 0;
  int file_reads = 0;
  bool is_only_shown = false;  // nothing of its result is written to a table

  // Puts each scan in its place.
  std::string Finish(std::string_view sql);
  std::vector<std::string> Explain();
};

// The names of the statement's own text, or of one view's or function's.
class CatalogNames : public Names {
 public:
  // `bindings` may be null. All must outlive it.
  CatalogNames(Work& work, const Bindings* bindings);

  // Refuses tables, parameters and SQL functions from now on.
  void Confine() { confined_ = true; }

  Relation Open(const Path& path, const table::AsOf& as_of) override;
  Relation OpenFiles(const FileCall& call, bool stream) override;
  std::optional<Term> Call(const Path& path, Terms args, bool bare) override;
  Relation OpenStream(const Path& path, OnChange on_change) override;
  Expr Parameter(const std::string& name) override;
  std::optional<std::string> Compute(const Term& constant) override;

 private:
  CatalogNames(Work& work, catalog::Caller& rights, catalog::NamespaceName home);

  catalog::RelationName Resolve(const Path& path) const;
  Terms Describe(const std::string& sql);
  std::optional<Relation> OpenSystemTable(const catalog::RelationName& name);
  Relation OpenView(const catalog::RelationName& name);
  Relation AddScan(Scan scan);
  Term CallStored(const catalog::RelationName& name, Terms args);
  catalog::Caller RightsOf(const std::string& principal_id, const catalog::Securable& object) const;
  void Expand(const catalog::Securable& object, const std::function<void()>& translate);
  void CheckMayStream() const;
  void CheckUnconfined(std::string_view what) const;

  Work& work_;
  Reading& reading_;
  catalog::Caller& rights_;
  const catalog::NamespaceName home_;
  const Bindings* bindings_ = nullptr;
  bool is_statement_ = false;
  bool confined_ = false;
};

}  // namespace tarn::query
