#include "catalog/mounted_table.h"

#include <algorithm>
#include <vector>

#include "base/log.h"
#include "base/url.h"
#include "catalog/attempt_unlocked.h"
#include "delta/discovery.h"
#include "publish/output_folder.h"

namespace tarn::catalog {
namespace {

constexpr int64_t kCheapAttemptMs = 250;

// True if the same work may succeed with no change to the table.
bool IsPassing(const Error& error) { return StatusOf(error.code()).http >= 500; }

// How long a failure answers loads before the work is tried again, so that they cannot keep the
// server busy with a large table that is bound to fail.
int64_t RetryDelayMs(const Error& error, int64_t attempt_ms) {
  if (attempt_ms < kCheapAttemptMs) return 0;
  return std::min(5 * attempt_ms, IsPassing(error) ? 5 * kSecondMs : 5 * kMinuteMs);
}

// The lag that the table's owner chose, if any. A property that cannot be read allows none.
std::optional<int64_t> DeclaredMaxLagMs(const Terms& terms, const publish::Publication* view) {
  if (terms.max_lag_ms || view == nullptr) return terms.max_lag_ms;
  const auto property = Lookup(view->metadata.properties, kMaxLagProperty);
  if (!property) return std::nullopt;
  int64_t max_lag_ms = 0;
  Attempt([&] { max_lag_ms = ParseMaxLagMs(*property); });
  return max_lag_ms;
}

void LogPublication(const std::string& table, const publish::Publication* before,
                    const publish::Publication& now, int64_t duration_ms) {
  if (before == &now) return;
  Log(LogLevel::kDebug, "published")
      .With("table", table)
      .With("delta_version", now.delta_version)
      .With("duration_ms", duration_ms);
  if (const auto lag = Lookup(now.metadata.properties, kMaxLagProperty);
      lag && (before == nullptr || lag != Lookup(before->metadata.properties, kMaxLagProperty))) {
    if (const auto error = Attempt([&] { ParseMaxLagMs(*lag); })) {
      Log(LogLevel::kWarning, "table property is not valid")
          .With("table", table)
          .With("error", error->In(kMaxLagProperty).what());
    }
  }
  for (const std::string& warning : now.warnings) {
    if (before != nullptr && std::ranges::count(before->warnings, warning) > 0) continue;
    Log(LogLevel::kWarning, "published with a warning")
        .With("table", table)
        .With("warning", warning);
  }
}

}  // namespace

MountedTable::MountedTable(Context& context, RelationName name, std::string url, std::string output)
    : context_(context),
      name_(std::move(name)),
      url_(std::move(url)),
      output_(std::move(output)),
      publisher_(context.store, context.clock, PublisherOptions()),
      switch_(context.store, url_),
      terms_(context.terms_of(name_)),
      published_(!terms_.by_property) {}

publish::Options MountedTable::PublisherOptions() {
  publish::Options options{
      .table = url_,
      .output = output_,
      .copy_limit = context_.settings.copy_limit,
      .may_read_outside =
          [this](std::string_view url) {
            // Once it is retired, its name may come to mean another owner's table.
            const bool allowed = context_.may_share(name_, url);
            const Lock lock(mutex_);
            return allowed && !retired_;
          },
      .on_progress = [this](const publish::Progress& progress) { NoteProgress(progress); },
  };
  // A mounted table is published whatever its properties say.
  if (FindMountSpec(context_.settings, name_.space) != nullptr) return options;
  options.on_properties = [this](const StringMap& properties) {
    const Lock lock(mutex_);
    saw_property_ |= publish::EnablesIceberg(properties);
  };
  return options;
}

void MountedTable::NoteProgress(const publish::Progress& progress) {
  if (context_.stopping) throw ShuttingDown();
  const Lock lock(mutex_);
  if (!published_ || retired_) throw Error(ErrorCode::kUnavailable, "it is no longer published");
  progress_ = fmt::format("{}, {} of about {}", progress.activity, progress.done, progress.total);
}

std::string MountedTable::FullName() const {
  return fmt::format("{}.{}", name_.space.catalog, name_.Text());
}

std::string MountedTable::OutputUrl() const {
  return publish::OutputFolder(context_.store, url_, output_).url();
}

TableStatus MountedTable::Status() const {
  const Lock lock(mutex_);
  TableStatus status{.publication = publisher_.Last(),
                     .looked_at_ms = looked_at_ms_,
                     .published = published_,
                     .paused = terms_.paused,
                     .failing = failure_.has_value(),
                     .error = failure_ ? failure_->what() : "",
                     .error_code = failure_ ? failure_->code() : ErrorCode::kInternal,
                     .breach = schema_breach_,
                     .schema_only_grows = terms_.columns.has_value(),
                     .missing = missing_,
                     .retired = retired_};
  if (status.publication && (behind_ || failure_)) {
    const int64_t since_ms = current_until_ms_.value_or(status.publication->delta_timestamp_ms);
    status.lag_ms = std::max<int64_t>(context_.clock.NowMs() - since_ms, 1);
  }
  status.max_lag_ms = DeclaredMaxLagMs(terms_, status.publication.get());
  if (status.max_lag_ms == kNoMaxLag) status.max_lag_ms.reset();
  if (status.breach.empty() && status.lag_ms > status.max_lag_ms.value_or(kNoMaxLag)) {
    status.breach = fmt::format("its lag is over {} ms", *status.max_lag_ms);
  }
  return status;
}

void MountedTable::Load(Callback<ViewPtr> done) {
  Lock lock(mutex_);
  waiters_.push_back({.ticket = next_ticket_++,
                      .deadline_ms = SteadyMs() + context_.settings.load_wait_ms,
                      .done = std::move(done)});
  WatchDeadline();
  if (std::exchange(looking_, true)) return;
  lock.unlock();
  PostLook();
}

void MountedTable::PostLook() {
  context_.looks.Post([self = shared_from_this()] {
    Lock lock(self->mutex_);
    self->LookForWaiters(lock);
  });
}

void MountedTable::LookForWaiters(Lock& lock) {
  const Ticket covered = next_ticket_;
  const std::optional<Error> undecided = IsInDoubt() ? Decide(lock) : std::nullopt;
  const Outcome<bool> current =
      published_ ? IsCurrent(/*check_output=*/true, lock) : Outcome<bool>();
  if (!published_) {
    const bool hidden = !undecided || undecided->code() == ErrorCode::kNotFound;
    Answer(covered, {.error = hidden ? std::nullopt : undecided}, lock);
  } else if (current.value) {
    Answer(covered, {.value = CurrentView()}, lock);
  } else if (current.error && IsPassing(*current.error)) {
    Answer(covered, StaleViewOr(*current.error), lock);
  } else if (failure_ && SteadyMs() < retry_at_ms_) {
    Answer(covered, StaleViewOr(*failure_), lock);
  } else {
    catch_up_wanted_ = true;
    if (!working_) FinishWork();
  }
  looking_ = !waiters_.empty() && waiters_.back().ticket >= covered;
  if (looking_) PostLook();
}

Outcome<bool> MountedTable::IsCurrent(bool check_output, Lock& lock) {
  const int64_t start_ms = context_.clock.NowMs();
  const auto looked_at = publisher_.Last();
  std::optional<publish::Backlog> backlog;
  auto error = AttemptUnlocked(lock, [&] { backlog = publisher_.FindBacklog(check_output); });
  if (error) {
    if (!failure_) NoteFailure(*error, 0);
    return {.error = std::move(error)};
  }
  if (discarding_ || (looked_at && !publisher_.Last())) return {.value = false};
  if (!backlog) {
    NoteCurrent(start_ms);
    return {.value = true};
  }
  if (looked_at != publisher_.Last()) return {.value = false};  // the backlog is old news
  // A commit that is dated in the future must not keep the lag at zero.
  if (backlog->since_ms > start_ms) {
    backlog->since_ms = behind_ ? current_until_ms_.value_or(start_ms) : start_ms;
  }
  behind_ = true;
  current_until_ms_ = backlog->since_ms;
  looked_at_ms_ = start_ms;
  return {.value = false};
}

void MountedTable::NoteCurrent(int64_t at_ms) {
  behind_ = missing_ = false;
  current_until_ms_ = looked_at_ms_ = at_ms;
  failure_.reset();
}

void MountedTable::NoteFailure(const Error& error, int64_t attempt_ms) {
  if (!context_.stopping && (!failure_ || failure_->message() != error.message())) {
    Log(LogLevel::kError, "cannot publish").With("table", FullName()).With("error", error.what());
  }
  failure_ = error;
  retry_at_ms_ = SteadyMs() + RetryDelayMs(error, attempt_ms);
}

// Hands the table on to the catch-up that loads are waiting for, if there is one.
void MountedTable::FinishWork() {
  working_ = catch_up_wanted_ && !waiters_.empty();
  if (!working_) return idle_.notify_all();
  context_.catch_ups.Post([self = shared_from_this()] {
    Lock lock(self->mutex_);
    self->CatchUp(lock);
    lock.unlock();
    self->context_.on_activity(self);
  });
}

void MountedTable::CatchUp(Lock& lock) {
  // A paused table with no view, as after UNDROP, needs a first snapshot to stand at.
  const bool is_viewless = published_ && terms_.paused &&
                           !AttemptUnlocked(lock, [&] { publisher_.Recall(); }) &&
                           !publisher_.Last();
  if (!published_ || (terms_.paused && !is_viewless)) return StandStill(lock);
  const Ticket covered = next_ticket_;
  const int64_t start_ms = context_.clock.NowMs();
  const int64_t steady_start_ms = SteadyMs();
  const auto before = publisher_.Last();
  catch_up_wanted_ = false;
  const auto answer = [&] {
    Lock inner(mutex_);
    NoteCurrent(start_ms);
    FollowLog();
    if (IsAwaited(covered)) Answer(covered, {.value = CurrentView()}, inner);
  };
  const auto error = AttemptUnlocked(lock, [&] { publisher_.Sync(answer); });
  const int64_t attempt_ms = SteadyMs() - steady_start_ms;
  progress_.clear();
  if (error) FollowLog();
  if (error || IsInDoubt()) Decide(lock);
  if (!published_ || (error && retired_)) {
    Answer(covered, {}, lock);
  } else if (error) {
    FailCatchUp(*error, attempt_ms, covered, lock);
  } else {
    LogPublication(FullName(), before.get(), *publisher_.Last(), attempt_ms);
  }
  FinishWork();
}

// In place of a catch-up, for a table that is paused or no longer published.
void MountedTable::StandStill(Lock& lock) {
  const Ticket covered = next_ticket_;
  catch_up_wanted_ = false;
  FollowLog();
  const Error paused = Error(ErrorCode::kUnavailable, "it is paused, and its view cannot be read")
                           .WithHint("run ALTER TABLE ... RESUME PUBLISHING to see why");
  if (published_ && IsCurrent(/*check_output=*/true, lock).value) {
    Answer(covered, {.value = CurrentView()}, lock);
  } else if (IsAwaited(covered)) {
    Answer(covered, StaleViewOr(paused), lock);
  }
  FinishWork();
}

void MountedTable::FailCatchUp(const Error& error, int64_t attempt_ms, Ticket covered, Lock& lock) {
  bool exists = true;
  AttemptUnlocked(lock, [&] { exists = delta::IsDeltaTable(context_.store, url_); });
  missing_ = !exists;
  if (missing_) {
    current_until_ms_.reset();
    Answer(covered, {}, lock);
    return;
  }
  // The commits before the one at fault were published, so the lag has to be measured again.
  if (IsCurrent(/*check_output=*/true, lock).value) {
    Answer(covered, {.value = CurrentView()}, lock);
    return;
  }
  // Something that the table needs is absent, but engines would hide the cause behind a 404.
  const Error cause = error.code() == ErrorCode::kNotFound
                          ? Error(ErrorCode::kCorrupt, "{}", error.message()).WithHint(error.hint())
                          : error;
  NoteFailure(cause, attempt_ms);
  Answer(SteadyMs() < retry_at_ms_ ? next_ticket_ : covered, StaleViewOr(cause), lock);
}

void MountedTable::Poll() {
  Lock lock(mutex_);
  if (IsInDoubt()) Decide(lock);
  if (working_) return;
  if (!published_) {
    if (fate_ != Fate::kKeep && !retired_) DiscardView(lock);
    return;
  }
  const Outcome<bool> current = IsCurrent(/*check_output=*/false, lock);
  if (current.value || (current.error && IsPassing(*current.error))) return;
  if (working_ || (failure_ && SteadyMs() < retry_at_ms_)) return;
  working_ = true;
  CatchUp(lock);
}

std::optional<int64_t> MountedTable::Tidy() {
  Lock lock(mutex_);
  if (!published_) return std::nullopt;
  if (working_) return context_.clock.NowMs();
  working_ = true;
  std::optional<int64_t> next_ms;
  if (const auto error = AttemptUnlocked(lock, [&] { next_ms = publisher_.Tidy(); })) {
    Log(LogLevel::kWarning, "cannot tidy").With("table", FullName()).With("error", error->what());
    next_ms = context_.clock.NowMs() + 10 * kMinuteMs;
  }
  progress_.clear();
  FinishWork();
  return next_ms;
}

void MountedTable::Retire() {
  const Lock lock(mutex_);
  retired_ = true;
}

void MountedTable::Abandon(const Error& error) {
  Lock lock(mutex_);
  Answer(next_ticket_, {.error = error}, lock);
}

// One timer serves all the waiters, as the first of them has the earliest deadline.
void MountedTable::WatchDeadline() {
  if (waiters_.empty() || std::exchange(deadline_watched_, true)) return;
  context_.timer.At(waiters_.front().deadline_ms, [self = shared_from_this()] {
    Lock lock(self->mutex_);
    self->ExpireWaiters(lock);
  });
}

void MountedTable::ExpireWaiters(Lock& lock) {
  const auto in_time = std::ranges::upper_bound(waiters_, SteadyMs(), {}, &Waiter::deadline_ms);
  if (in_time != waiters_.begin()) {
    const Error cause(ErrorCode::kUnavailable, "it is still being published ({})",
                      progress_.empty() ? "waiting for storage" : progress_);
    Answer(std::prev(in_time)->ticket + 1,
           StaleViewOr(cause.WithHint("the work goes on: try again shortly")), lock);
  }
  deadline_watched_ = false;
  WatchDeadline();
}

bool MountedTable::IsAwaited(Ticket below) const {
  return !waiters_.empty() && waiters_.front().ticket < below;
}

void MountedTable::Answer(Ticket below, const Outcome<ViewPtr>& outcome, Lock& lock) {
  std::vector<Callback<ViewPtr>> answered;
  for (; IsAwaited(below); waiters_.pop_front()) {
    answered.push_back(std::move(waiters_.front().done));
  }
  lock.unlock();
  for (const auto& done : answered) done(outcome);
  answered.clear();
  lock.lock();
}

ViewPtr MountedTable::CurrentView() {
  auto publication = publisher_.Last();
  const bool is_on =
      !terms_.by_property || publish::EnablesIceberg(publication->metadata.properties);
  if (!published_ || !is_on) return nullptr;
  if (publication != viewed_) {
    view_ = MakeView(*publication, 0);
    viewed_ = std::move(publication);
  }
  return view_;
}

ViewPtr MountedTable::MakeView(const publish::Publication& publication, int64_t lag_ms) const {
  iceberg::TableMetadata metadata = publication.metadata;
  metadata.properties[std::string(kLagProperty)] = std::to_string(lag_ms);
  // Not the metadata's location, which whoever writes the table's folder could have changed.
  std::vector<std::string> folders = {url_, output_};
  std::erase(folders, "");
  Footprint footprint(Footprint::Role::kPublished, std::move(folders), "", publication.sources);
  return std::make_shared<TableView>(publication.metadata_location, std::move(metadata),
                                     std::move(footprint));
}

Outcome<ViewPtr> MountedTable::StaleViewOr(const Error& cause) const {
  const auto last = publisher_.Last();
  if (!published_) return {};
  if (!last || (!current_until_ms_ && !terms_.paused)) {
    return {.error = cause.In("cannot load " + FullName())};
  }
  const int64_t since_ms = current_until_ms_.value_or(last->delta_timestamp_ms);
  const int64_t lag_ms = std::max<int64_t>(context_.clock.NowMs() - since_ms, 1);
  // The default lag rides out slow or failing storage. It does not hide a commit that will never
  // convert.
  const int64_t usual_ms =
      context_.settings.max_lag_ms.value_or(IsPassing(cause) ? kDefaultMaxLagMs : 0);
  const int64_t max_lag_ms =
      terms_.paused ? kNoMaxLag : DeclaredMaxLagMs(terms_, last.get()).value_or(usual_ms);
  if (lag_ms <= max_lag_ms) return {.value = MakeView(*last, lag_ms)};
  return {.error = cause.In(fmt::format(
              "cannot load {}, whose Iceberg view is {:.1f}s behind, at Delta version {}",
              FullName(), static_cast<double>(lag_ms) / kSecondMs, last->delta_version))};
}

}  // namespace tarn::catalog
