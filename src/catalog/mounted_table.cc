#include "catalog/mounted_table.h"

#include <algorithm>
#include <vector>

#include "base/log.h"
#include "base/url.h"
#include "delta/discovery.h"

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

// The lag that the table's owner or the operator chose, if either did. A property that cannot be
// read allows none.
std::optional<int64_t> ChosenMaxLagMs(const iceberg::TableMetadata& metadata,
                                      const Settings& settings) {
  const auto property = Lookup(metadata.properties, kMaxLagProperty);
  if (!property) return settings.max_lag_ms;
  int64_t max_lag_ms = 0;
  if (const auto error = Attempt([&] { max_lag_ms = ParseMaxLagMs(*property); })) {
    Log(LogLevel::kWarning, "table property is not valid")
        .With("location", metadata.location)
        .With("error", error->In(kMaxLagProperty).what());
  }
  return max_lag_ms;
}

void LogPublication(const std::string& table, const publish::Publication* before,
                    const publish::Publication& now, int64_t duration_ms) {
  if (before == &now) return;
  Log(LogLevel::kDebug, "published")
      .With("table", table)
      .With("delta_version", now.delta_version)
      .With("duration_ms", duration_ms);
  for (const std::string& warning : now.warnings) {
    if (before != nullptr && std::ranges::count(before->warnings, warning) > 0) continue;
    Log(LogLevel::kWarning, "published with a warning")
        .With("table", table)
        .With("warning", warning);
  }
}

template <typename Work>
std::optional<Error> AttemptUnlocked(std::unique_lock<std::mutex>& lock, const Work& work) {
  lock.unlock();
  std::optional<Error> error = Attempt(std::cref(work));
  lock.lock();
  return error;
}

}  // namespace

MountedTable::MountedTable(Context& context, RelationName name, std::string url, std::string output)
    : context_(context),
      name_(std::move(name)),
      url_(std::move(url)),
      output_(std::move(output)),
      publisher_(context.store, context.clock, PublisherOptions()) {}

publish::Options MountedTable::PublisherOptions() {
  return {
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
}

void MountedTable::NoteProgress(const publish::Progress& progress) {
  if (context_.stopping) throw ShuttingDown();
  const Lock lock(mutex_);
  progress_ = fmt::format("{}, {} of about {}", progress.activity, progress.done, progress.total);
}

std::string MountedTable::FullName() const {
  return fmt::format("{}.{}", name_.space.catalog, name_.Text());
}

TableStatus MountedTable::Status() const {
  const Lock lock(mutex_);
  TableStatus status{.publication = publisher_.Last(),
                     .looked_at_ms = looked_at_ms_,
                     .failing = failure_.has_value(),
                     .missing = missing_,
                     .retired = retired_};
  if (status.publication && (behind_ || failure_)) {
    const int64_t since_ms = current_until_ms_.value_or(status.publication->delta_timestamp_ms);
    status.lag_ms = std::max<int64_t>(context_.clock.NowMs() - since_ms, 1);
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
  const Outcome<bool> current = IsCurrent(/*check_output=*/true, lock);
  if (current.value) {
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
  if (!working_) return;
  context_.catch_ups.Post([self = shared_from_this()] {
    Lock lock(self->mutex_);
    self->CatchUp(lock);
    lock.unlock();
    self->context_.on_activity(self);
  });
}

void MountedTable::CatchUp(Lock& lock) {
  const Ticket covered = next_ticket_;
  const int64_t start_ms = context_.clock.NowMs();
  const int64_t steady_start_ms = SteadyMs();
  const auto before = publisher_.Last();
  catch_up_wanted_ = false;
  const auto answer = [&] {
    Lock inner(mutex_);
    NoteCurrent(start_ms);
    if (IsAwaited(covered)) Answer(covered, {.value = CurrentView()}, inner);
  };
  const auto error = AttemptUnlocked(lock, [&] { publisher_.Sync(answer); });
  const int64_t attempt_ms = SteadyMs() - steady_start_ms;
  progress_.clear();
  if (error) {
    FailCatchUp(*error, attempt_ms, covered, lock);
  } else {
    LogPublication(FullName(), before.get(), *publisher_.Last(), attempt_ms);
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
  if (working_) return;
  const Outcome<bool> current = IsCurrent(/*check_output=*/false, lock);
  if (current.value || (current.error && IsPassing(*current.error))) return;
  if (working_ || (failure_ && SteadyMs() < retry_at_ms_)) return;
  working_ = true;
  CatchUp(lock);
}

std::optional<int64_t> MountedTable::Tidy() {
  Lock lock(mutex_);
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
  if (auto publication = publisher_.Last(); publication != viewed_) {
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
  if (!last || !current_until_ms_) return {.error = cause.In("cannot load " + FullName())};
  const int64_t lag_ms = std::max<int64_t>(context_.clock.NowMs() - *current_until_ms_, 1);
  // The default lag rides out slow or failing storage. It does not hide a commit that will never
  // convert.
  const int64_t max_lag_ms = ChosenMaxLagMs(last->metadata, context_.settings)
                                 .value_or(IsPassing(cause) ? kDefaultMaxLagMs : 0);
  if (lag_ms <= max_lag_ms) return {.value = MakeView(*last, lag_ms)};
  return {.error = cause.In(fmt::format(
              "cannot load {}, whose Iceberg view is {:.1f}s behind, at Delta version {}",
              FullName(), static_cast<double>(lag_ms) / kSecondMs, last->delta_version))};
}

}  // namespace tarn::catalog
