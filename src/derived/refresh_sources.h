// The tables and files that one refresh reads, and what is new in them.
#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/ids.h"
#include "catalog/catalog.h"
#include "derived/refresh_progress.h"
#include "query/query.h"
#include "query/streams.h"

namespace tarn::derived {

// Differs when a file comes, goes or changes.
std::string ListingText(std::span<const query::SourceFile> files);

// For one thread, and every call blocks. Each source is looked at once, however often the query is
// translated.
class Sources final : public query::Streams {
 public:
  // `read` is what earlier refreshes have read, and `folder` is null if that is nothing. All must
  // outlive it.
  Sources(catalog::Catalog& catalog, catalog::Caller& definer, const RefreshDefinition& definition,
          const Progress& read, const ProgressFolder* folder)
      : catalog_(catalog),
        definer_(definer),
        definition_(definition),
        read_(read),
        folder_(folder) {}

  bool Flows() const override { return !definition_.IsView(); }
  table::SnapshotPtr OpenTable(const catalog::RelationName& name,
                               query::OnChange on_change) override;
  query::FileRows OpenFiles(catalog::Caller& rights, const query::FileCall& call, bool stream,
                            engine::Worker& worker) override;

  // Translates the query without reading a row, and tells whether a refresh has anything to do.
  bool HasNews(query::Query& query);
  // After the query is translated: there is more than this refresh takes.
  bool HasMore() const { return has_more_; }
  // The columns of the files, as far as they are known now.
  const StringMap& learned() const { return learned_; }
  // Adds what the query has read to `next`, whose runs go in `folder`.
  void Advance(const query::Query& query, const ProgressFolder& folder, Progress& next);
  // After a failure: throws if it came of a new file that its table has since deleted.
  void CheckFilesRemain() const;
  // A view depends on which policy its sources were read through.
  void NoteRead(const table::Snapshot& seen) { basis_.insert(seen.layout().location); }

  struct Followed {
    catalog::RelationName name;
    query::OnChange on_change = query::OnChange::kFail;
    table::TablePtr table;
    table::SnapshotPtr head;
    table::Feed feed;
    std::string read_as;  // the key that it had when it was last read; empty if it is new
  };
  // For upserts, which have one stream. Null if it is of files.
  const Followed* followed() const { return tables_.empty() ? nullptr : &tables_.begin()->second; }
  // Has that stream give these rows from now on.
  void Substitute(table::SnapshotPtr rows) { substitute_ = std::move(rows); }

  struct SeenFile {
    Fingerprint url;
    uint64_t stamp = 0;  // of its size and time
  };

 private:
  struct Listed {
    query::FileCall call;
    std::string reader_id;  // as in WatchedFiles
    std::unique_ptr<query::FileSource> source;
    std::vector<query::SourceFile> files;  // to read
  };

  Followed& Follow(const catalog::RelationName& name, query::OnChange on_change);
  std::string FindReadAs(const Followed& source) const;
  std::string WitnessOf(const table::Snapshot& head, std::optional<int64_t> version) const;
  table::Feed LoadFeedAfter(const Place& place, table::Table& table, const table::Snapshot& head,
                            size_t most_steps) const;
  Listed& List(catalog::Caller& rights, const query::FileCall& call, bool stream);
  void KeepNew(Listed& listed);
  void CheckOneStream(bool is_another) const;
  std::string Basis(const query::Query& query) const;
  bool HasSameRows(const query::Dependence& dependence) const;
  void SaveSeen(const ProgressFolder& folder, Progress& next) const;

  catalog::Catalog& catalog_;
  catalog::Caller& definer_;
  const RefreshDefinition& definition_;
  const Progress& read_;
  const ProgressFolder* const folder_;
  const int64_t day_ = catalog_.clock().NowMs() / kDayMs;

  std::map<std::string, Followed> tables_;  // by key
  std::map<std::string, Listed> files_;     // by call
  std::optional<std::string> streamed_;     // one of those
  std::vector<SeenFile> newly_seen_;
  StringMap learned_;
  std::set<std::string> basis_;
  table::SnapshotPtr substitute_;
  bool rehearsing_ = false;
  bool has_more_ = false;
};

// The error for a source's commit that took rows out.
Error ChangedSource(const catalog::RelationName& source, const table::Step& step,
                    std::string_view further_cure);

}  // namespace tarn::derived
