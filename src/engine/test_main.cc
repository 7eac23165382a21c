// The test program's entry. It is here because that program must be able to run as a worker.
#include <gmock/gmock.h>

#include "engine/worker_main.h"

int main(int argc, char** argv) {
  tarn::engine::BecomeWorkerIfAsked(argc, argv);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
