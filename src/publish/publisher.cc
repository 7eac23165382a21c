#include "publish/publisher.h"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <utility>

#include "base/url.h"
#include "publish/discarding_store.h"
#include "publish/draft.h"
#include "publish/retention.h"
#include "publish/route.h"
#include "publish/sweep.h"

namespace tarn::publish {
namespace {

constexpr int kMostRaces = 100;
// A long catch-up commits this often, so that being killed loses little.
constexpr int64_t kCommitsPerVersion = 256;
// Looking for the copies of vacuumed files takes at most this share of the time.
constexpr int64_t kOrphanHuntShare = 100;

// True if the fault is in the table at one version, and so perhaps not at a later one.
bool IsTablesFault(const Error& error) { return StatusOf(error.code()).http < 500; }

// Where versions with no snapshot begin.
struct Skip {
  int64_t first = 0;
  std::string cause;
};

bool IsSameLocalFolder(std::string_view a, std::string_view b) {
  std::error_code ignored;
  return a.starts_with("file://") && b.starts_with("file://") &&
         std::filesystem::equivalent(SplitUrl(a).path, SplitUrl(b).path, ignored);
}

std::optional<int64_t> Earliest(std::initializer_list<std::optional<int64_t>> times) {
  std::optional<int64_t> earliest;
  for (const std::optional<int64_t>& time : times) {
    if (time && (!earliest || *time < *earliest)) earliest = time;
  }
  return earliest;
}

}  // namespace

class Publisher::State {
 public:
  State(ObjectStore& store, const Clock& clock, Options options, bool preview)
      : context_(store, clock, std::move(options), preview), copies_(context_) {}

  // Returns null if the view knows the table by another path, which Renamed then takes up.
  std::shared_ptr<const Publication> Sync(const std::function<void()>& on_current) {
    for (int race = 0; race < kMostRaces; ++race) {
      const bool remembered = Refresh();
      const std::string& known_as = view_.metadata.location;
      const std::string& table = context_.options.table;
      if (known_as != table && IsSameLocalFolder(known_as, table)) return nullptr;
      if (!CatchUp(remembered)) continue;
      if (on_current) on_current();
      Settle();
      return Last();
    }
    throw Error(ErrorCode::kUnavailable, "other publishers keep getting to {} first",
                context_.output.url())
        .WithHint("try again, or run fewer of them");
  }

  std::shared_ptr<State> Renamed() const {
    Options options = context_.options;
    options.table = view_.metadata.location;
    return std::make_shared<State>(context_.store, context_.clock, std::move(options),
                                   context_.preview);
  }

  void Recall() { Refresh(); }

  // Returns a state that knows nothing of the view.
  std::shared_ptr<State> Blank() const {
    return std::make_shared<State>(context_.store, context_.clock, context_.options,
                                   context_.preview);
  }

  void Discard() const { context_.output.Delete(); }

  std::optional<int64_t> Tidy() {
    Refresh();
    if (!Last() || view_.metadata.location != context_.options.table) return std::nullopt;
    Draft draft(context_, copies_, view_, {});
    draft.Expire();
    if (draft.HasChanges() && !Commit(draft)) return context_.clock.NowMs();
    Settle();
    try {
      return Earliest({DeleteOrphanedCopies(), Sweep(context_, view_), NextExpiryMs(view_)});
    } catch (const Error&) {
      if (WasOvertaken()) return context_.clock.NowMs();
      throw;
    }
  }

  std::shared_ptr<const Publication> Last() const {
    const std::scoped_lock lock(mutex_);
    return last_;
  }

  std::optional<Backlog> FindBacklog(bool check_output) const {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<const Publication> last = last_;
    const Bookmark bookmark = last_bookmark_;
    lock.unlock();
    if (!last) return Backlog();
    ObjectStore& store = context_.store;
    const std::string& table = context_.options.table;
    // In this order, because a clean-up of the log takes the witness before its successor.
    const auto next = store.Stat(delta::CommitUrl(table, bookmark.version + 1));
    const auto witness = store.Stat(JoinUrl(delta::LogFolder(table), bookmark.witness_name));
    if (!witness || witness->tag != bookmark.witness_tag) return Backlog();
    if (next) return Backlog{.since_ms = next->modified_ms};
    if (check_output && !store.Stat(last->metadata_location)) return Backlog();
    return std::nullopt;
  }

 private:
  // Makes the view the newest in storage. Returns true if it was that already.
  bool Refresh() {
    const OutputFolder& output = context_.output;
    if (view_.file.number > 0 && output.IsNewest(view_.file)) return true;
    if (!view_.manifests.empty()) known_ = std::move(view_.manifests);
    view_ = View();
    if (!output.Inspect()) return false;
    for (int race = 0; race < kMostRaces && view_.file.number == 0; ++race) {
      const std::optional<MetadataFile> newest = output.FindNewest();
      if (!newest) return false;
      view_ = LoadView(context_, *newest).value_or(View());
    }
    settled_ = false;  // whoever wrote it may have been killed before it moved the hint
    if (view_.metadata.location == context_.options.table) Show({});
    return false;
  }

  // Returns false if another publisher got there first.
  bool CatchUp(bool remembered) {
    Route route = PlanRoute(context_, view_, remembered);
    if (route.Empty() && (view_.history_ms || !context_.options.history)) {
      const std::scoped_lock lock(mutex_);
      last_bookmark_ = view_.bookmark;
      return true;
    }
    Draft draft(context_, copies_, view_, known_);
    try {
      if (!FollowOrSkip(std::move(route), draft)) return false;
    } catch (const Error&) {
      if (WasOvertaken()) return false;
      if (MayCommit(draft) && !Commit(draft)) return false;
      Settle();
      throw;
    }
    return !draft.HasChanges() || Commit(draft);
  }

  // A version that cannot be published does not hold up a later one that can. A detour reads the
  // whole table, so the second one goes straight to the head.
  bool FollowOrSkip(Route route, Draft& draft) {
    std::optional<Skip> skip;
    for (int detours = 0;; ++detours) {
      const int64_t start = route.jump ? route.jump->version : view_.bookmark.version;
      const int64_t head = start + std::ssize(route.commits);
      int64_t at = start;
      try {
        if (route.jump) Jump(route, skip, draft);
        skip.reset();
        for (const ObjectInfo& commit : route.commits) {
          context_.Report("publishing versions", ++at - start, head - start);
          draft.ApplyCommit(commit);
          if ((at - start) % kCommitsPerVersion != 0 || !MayCommit(draft)) continue;
          if (!Commit(draft)) return false;
          Settle();
        }
        break;
      } catch (const Error& error) {
        if (at == head || !IsTablesFault(error)) throw;
        if (!skip) skip = {.first = at, .cause = error.message()};
        const bool jumped = at > start;
        Route detour = PlanDetour(context_, detours == 0 ? std::optional(at + 1) : std::nullopt,
                                  jumped ? Past::kKept : route.jump->past);
        if (!jumped) detour.notice = std::move(route.notice);
        route = std::move(detour);
      }
    }
    if (context_.options.history && !draft.view().history_ms) draft.KeepHistory(0);
    return true;
  }

  void Jump(const Route& route, const std::optional<Skip>& skip, Draft& draft) const {
    const auto& [log, version, past] = *route.jump;
    draft.JumpTo(log, version, past);
    if (!route.notice.empty()) draft.notices().push_back(route.notice);
    if (skip) {
      draft.notices().push_back(fmt::format("Delta versions {} to {} have no snapshot: {}",
                                            skip->first, version - 1, skip->cause));
    }
    if (context_.options.history && past != Past::kKept)
      draft.KeepHistory(std::ssize(route.commits) + 1);
  }

  // A history that is being rebuilt must not take readers back in time.
  bool MayCommit(const Draft& draft) const {
    const View& next = draft.view();
    return draft.HasChanges() && (next.bookmark.version >= view_.bookmark.version ||
                                  next.metadata.table_uuid != view_.metadata.table_uuid);
  }

  // What another publisher has moved past, or swept away, is no fault.
  bool WasOvertaken() const {
    const OutputFolder& output = context_.output;
    return view_.file.number > 0 ? !output.IsNewest(view_.file) : output.FindNewest().has_value();
  }

  bool Commit(Draft& draft) {
    try {
      if (!draft.Commit()) return false;
    } catch (const Error&) {
      if (WasOvertaken()) return false;
      throw;
    }
    view_ = draft.view();
    known_.clear();
    settled_ = false;
    Show(draft.notices());
    return true;
  }

  void Settle() {
    if (!settled_ && !context_.preview) context_.output.Settle();
    settled_ = true;
  }

  void Show(const std::vector<std::string>& notices) {
    auto publication = std::make_shared<Publication>(Describe(view_));
    std::ranges::copy(notices, std::back_inserter(publication->warnings));
    const std::scoped_lock lock(mutex_);
    last_ = std::move(publication);
    last_bookmark_ = view_.bookmark;
  }

  // Returns when to look again.
  std::optional<int64_t> DeleteOrphanedCopies() {
    const int64_t start_ms = context_.clock.NowMs();
    if (start_ms < next_orphan_hunt_ms_) return next_orphan_hunt_ms_;
    const std::vector<ObjectInfo> listing = context_.store.List(context_.output.CopyFolder(), "");
    if (listing.empty()) return std::nullopt;
    LoadDetails(context_, known_, view_);
    const bool some_remain = copies_.DeleteOrphans(listing, view_);
    const int64_t took_ms = context_.clock.NowMs() - start_ms;
    next_orphan_hunt_ms_ = took_ms < 20 ? 0 : start_ms + (kOrphanHuntShare * took_ms);
    if (!some_remain) return std::nullopt;
    return std::max(next_orphan_hunt_ms_, start_ms + kMinuteMs);
  }

  const Context context_;
  Copies copies_;
  View view_;
  Manifests known_;  // of a view that another publisher has moved past
  bool settled_ = true;
  int64_t next_orphan_hunt_ms_ = 0;

  mutable std::mutex mutex_;
  std::shared_ptr<const Publication> last_;
  Bookmark last_bookmark_;
};

Publication Preview(ObjectStore& store, const Clock& clock, Options options) {
  DiscardingStore discarding(store);
  return *Publisher(discarding, clock, std::move(options), /*preview=*/true).Sync();
}

Publisher::Publisher(ObjectStore& store, const Clock& clock, Options options)
    : Publisher(store, clock, std::move(options), /*preview=*/false) {}

Publisher::Publisher(ObjectStore& store, const Clock& clock, Options options, bool preview)
    : state_(std::make_shared<State>(store, clock, std::move(options), preview)) {}

std::shared_ptr<const Publication> Publisher::Sync(const std::function<void()>& on_current) {
  while (true) {
    const std::shared_ptr<State> state = state_;
    if (auto publication = state->Sync(on_current)) return publication;
    state_ = state->Renamed();
  }
}

std::optional<int64_t> Publisher::Tidy() { return state_.load()->Tidy(); }

void Publisher::Recall() { state_.load()->Recall(); }

void Publisher::Discard() {
  state_ = state_.load()->Blank();
  state_.load()->Discard();
}

std::shared_ptr<const Publication> Publisher::Last() const { return state_.load()->Last(); }

std::optional<Backlog> Publisher::FindBacklog(bool check_output) const {
  return state_.load()->FindBacklog(check_output);
}

}  // namespace tarn::publish
