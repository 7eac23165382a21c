// The program's verbs, each in a file of its name.
#pragma once
#include "cli/verb.h"

namespace tarn::cli {

Verb CompletionVerb(std::vector<Verb> (*verbs)());
Verb DemoVerb();
Verb SyncVerb();
Verb CheckVerb();
Verb VerifyVerb();
Verb ServeVerb();
Verb SqlVerb();
Verb ImportVerb();
// In backup.cc.
Verb BackupVerb();
Verb RestoreVerb();
Verb RotateVerb();

}  // namespace tarn::cli
