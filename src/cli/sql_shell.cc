#include "cli/sql_shell.h"

#include <histedit.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <memory>

#include "base/text.h"
#include "base/worker_pool.h"
#include "cli/report.h"

namespace tarn::cli {
namespace {

constexpr int kHistoryLength = 1000;

using HistoryPtr = std::unique_ptr<History, void (*)(History*)>;

template <typename Argument>
void Tell(const HistoryPtr& list, int operation, Argument argument) {
  HistEvent ignored;
  history(list.get(), &ignored, operation, argument);
}

HistoryPtr LoadHistory(const std::string& file) {
  HistoryPtr list(history_init(), history_end);
  Tell(list, H_SETSIZE, kHistoryLength);
  Tell(list, H_SETUNIQUE, 1);
  Tell(list, H_LOAD, file.c_str());
  return list;
}

// A secret can only be in a string or a comment, and only a statement that says so takes one.
bool MayHoldSecret(std::string_view statement) {
  constexpr std::array kSigns{"credential", "secret", "token", "password", "key", "options"};
  const std::string text = AsciiLower(statement);
  const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
  return std::ranges::any_of(kSigns, has) &&
         std::ranges::any_of(std::array{"'", "\"", "--", "/*"}, has);
}

class Shell {
 public:
  Shell(std::string history_file, const std::function<void(const query::Source&)>& run)
      : history_file_(std::move(history_file)), run_(run) {
    el_set(editor_.get(), EL_CLIENTDATA, this);
    el_set(editor_.get(), EL_PROMPT, Prompt);
    el_set(editor_.get(), EL_EDITOR, "emacs");
    el_set(editor_.get(), EL_SIGNAL, 1);
    el_set(editor_.get(), EL_HIST, history, recent_.get());
    el_set(editor_.get(), EL_BIND, "^R", "em-inc-search-prev", nullptr);
  }

  void Run() {
    while (const auto line = ReadLine()) {
      const std::string word = AsciiLower(Trim(line->substr(0, line->find(';'))));
      if (pending_.empty() && (word == "exit" || word == "quit" || word == "\\q")) return;
      pending_ += *line;
      RunEnded();
    }
    fmt::print(stderr, "\n");
  }

 private:
  static const char* Prompt(EditLine* editor) {
    Shell* shell = nullptr;
    el_get(editor, EL_CLIENTDATA, &shell);
    return shell->pending_.empty() ? "tarn> " : " ...> ";
  }

  // Ctrl-C drops what has been typed. While a statement runs, it cancels that.
  std::optional<std::string> ReadLine() {
    struct sigaction interrupt{};
    struct sigaction usual{};
    interrupt.sa_handler = [](int) {};
    sigaction(SIGINT, &interrupt, &usual);
    int count = 0;
    const char* line = el_gets(editor_.get(), &count);
    const bool interrupted = count < 0 && errno == EINTR;
    sigaction(SIGINT, &usual, nullptr);
    if (!interrupted) return line == nullptr ? std::nullopt : std::optional<std::string>(line);
    pending_.clear();
    fmt::print(stderr, "\n");
    return "";
  }

  // Runs the statements that have their semicolon, and keeps the rest.
  void RunEnded() {
    const std::string text = std::exchange(pending_, "");
    query::Script script(text);
    bool failed = false;
    while (const auto source = script.Next()) {
      if (!source->ended) {
        if (!failed) pending_ = source->text;
        return;
      }
      const std::string entry = fmt::format("{};", source->text);
      Tell(recent_, H_ENTER, entry.c_str());
      if (failed) continue;
      const auto error = Attempt([&] { run_(*source); });
      failed = error.has_value();
      if (error) Report(*error);
      // What failed may be anything, such as a token pasted in the wrong place.
      if (!failed && !MayHoldSecret(entry)) Save(entry);
    }
  }

  // The file is read again, since another shell may have added to it. libedit gives it mode 0600.
  void Save(const std::string& entry) const {
    const HistoryPtr saved = LoadHistory(history_file_);
    Tell(saved, H_ENTER, entry.c_str());
    Tell(saved, H_SAVE, history_file_.c_str());
  }

  const std::string history_file_;
  const std::function<void(const query::Source&)>& run_;
  const HistoryPtr recent_ = LoadHistory(history_file_);
  const std::unique_ptr<EditLine, void (*)(EditLine*)> editor_{
      el_init("tarn", stdin, stderr, stderr), el_end};
  std::string pending_;
};

}  // namespace

void RunShell(const std::string& history_file,
              const std::function<void(const query::Source&)>& run) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started
  static_cast<void>(std::setlocale(LC_CTYPE, "C.UTF-8"));
  fmt::print(stderr, "End each statement with a semicolon. Ctrl-D leaves.\n");
  Shell(history_file, run).Run();
}

}  // namespace tarn::cli
