#include "cli/verb.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/split.h"
#include "base/text.h"

namespace tarn::cli {
namespace {

bool IsPositional(const Option& option) { return !option.name.starts_with("--"); }
bool IsFlag(const Option& option) { return !IsPositional(option) && option.value.empty(); }

std::string VariableOf(const Option& option) {
  std::string variable = "TARN_";
  for (const unsigned char c : option.name.substr(2)) {
    variable += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  }
  return variable;
}

std::string ExamplesText(std::span<const std::string> examples) {
  std::string text = "Examples:";
  for (const std::string& example : examples) text += "\n  " + example;
  return text;
}

void Declare(const Verb& verb, const Option& option, CLI::App& command) {
  std::string help = option.help;
  if (!option.default_value.empty()) help += fmt::format(" (default: {})", option.default_value);
  if (verb.reads_environment && !IsPositional(option)) {
    help += fmt::format(" [${}]", VariableOf(option));
  }
  if (IsFlag(option)) {
    command.add_flag(option.name)->description(help)->disable_flag_override();
    return;
  }
  const std::string alias = option.letter == 0 ? "" : fmt::format("-{},", option.letter);
  CLI::Option* declared = command.add_option(alias + option.name)->description(help);
  declared->required(IsPositional(option))->option_text(option.value.empty() ? " " : option.value);
  if (option.repeats) declared->take_all();
}

std::vector<std::string> ValuesInEnvironment(const Option& option) {
  const std::string variable = VariableOf(option);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started
  const char* text = std::getenv(variable.c_str());
  if (text == nullptr || *text == '\0') return {};
  if (IsFlag(option)) {
    const std::string value = AsciiLower(text);
    if (value == "1" || value == "true") return {"true"};
    if (value == "0" || value == "false") return {};
    throw Error(ErrorCode::kInvalidArgument, "{} is '{}'", variable, text)
        .WithHint("set it to true or false");
  }
  if (!option.repeats) return {text};
  return SplitItems(text, ';');
}

Arguments Collect(const Verb& verb, const CLI::App& command) {
  Arguments arguments;
  for (const Option& option : verb.options) {
    std::vector<std::string> values = command.get_option(option.name)->results();
    if (values.empty() && verb.reads_environment) values = ValuesInEnvironment(option);
    if (values.empty() && !option.default_value.empty()) values = {option.default_value};
    for (std::string& value : values) arguments.Add(option.name, std::move(value));
  }
  return arguments;
}

}  // namespace

void Arguments::Add(const std::string& name, std::string value) {
  values_[name].push_back(std::move(value));
}

bool Arguments::Has(std::string_view name) const { return values_.contains(name); }

std::span<const std::string> Arguments::All(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::span<const std::string>() : found->second;
}

std::optional<std::string> Arguments::Find(std::string_view name) const {
  return Has(name) ? std::optional(Get(name)) : std::nullopt;
}

const std::string& Arguments::Get(std::string_view name) const {
  if (!Has(name)) throw Error(ErrorCode::kInvalidArgument, "{} is missing", name);
  return All(name).back();
}

int RunCommandLine(std::span<const Verb> verbs, int argc, const char* const* argv) {
  CLI::App program("Tarn keeps one copy of your data, readable as Delta and as Iceberg.", "tarn");
  program.set_version_flag("--version", "tarn " TARN_VERSION);
  program.require_subcommand(0, 1);
  program.get_formatter()->enable_footer_formatting(false);
  std::vector<std::string> first_examples;
  for (const Verb& verb : verbs) {
    CLI::App& command = *program.add_subcommand(verb.name, verb.summary);
    command.footer(ExamplesText(verb.examples));
    for (const Option& option : verb.options) Declare(verb, option, command);
    if (!verb.examples.empty()) first_examples.push_back(verb.examples.front());
  }
  program.footer(ExamplesText(first_examples));

  const auto chosen = [&] {
    return std::ranges::find_if(verbs,
                                [&](const Verb& v) { return program.got_subcommand(v.name); });
  };
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string command = chosen() == verbs.end() ? "tarn" : "tarn " + chosen()->name;
    throw Error(ErrorCode::kInvalidArgument, "{}", error.what())
        .WithHint(fmt::format("see '{} --help'", command));
  }
  const auto verb = chosen();
  if (verb == verbs.end()) {
    fmt::print(stderr, "{}", program.help());
    return StatusOf(ErrorCode::kInvalidArgument).exit_code;
  }
  return verb->run(Collect(*verb, *program.get_subcommand(verb->name)));
}

}  // namespace tarn::cli
