// How a verb declares its options and its action, apart from the parser, which is slow to compile.
#pragma once
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tarn::cli {

struct Option {
  // "--output"; or, with no dashes, a required positional argument such as "TABLE".
  std::string name;
  // What help calls the value, such as "URL". A "--" option that has none is a flag.
  std::string value;
  std::string help;
  std::string default_value;
  // The option may be given many times. In its variable, semicolons part the values.
  bool repeats = false;
  char letter = 0;  // 'c' lets "-c" stand for it
};

// What the user gave, with defaults filled in, by the names of the options.
class Arguments {
 public:
  void Add(const std::string& name, std::string value);

  bool Has(std::string_view name) const;
  std::span<const std::string> All(std::string_view name) const;
  std::optional<std::string> Find(std::string_view name) const;
  // For a positional argument, or an option with a default.
  const std::string& Get(std::string_view name) const;

  // Returns `parse(Get(name))`, naming the option in any error.
  template <typename Parser>
  auto Parse(std::string_view name, const Parser& parse) const {
    try {
      return parse(Get(name));
    } catch (const Error& error) {
      throw error.In(name);
    }
  }

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

// Declaring a verb must cost nothing: all set-up belongs in `run`.
struct Verb {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  // Each "--some-option" may also be given as the variable TARN_SOME_OPTION.
  bool reads_environment = false;
  std::vector<std::string> examples;
  // Returns the exit code, or throws Error.
  std::function<int(const Arguments&)> run;
};

// Runs the verb that the command line names, or prints help or the version, and returns the exit
// code. Throws kInvalidArgument for a command line that fits no verb.
int RunCommandLine(std::span<const Verb> verbs, int argc, const char* const* argv);

}  // namespace tarn::cli
