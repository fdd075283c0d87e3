// Each object shares its allocation with a control block.

#include <memory>

#include "truth.h"

constexpr int kSessions = 4000;

struct Session {
  char peer[100];
  long hits;
};

HOT_FUNCTION void visit(const std::shared_ptr<Session>* sessions) {
  for (int i = 0; i < kSessions; ++i) {
    ++sessions[i]->hits;
  }
}

std::shared_ptr<Session> sessions[kSessions];

int main(int argc, char** argv) {
  const char* object = nullptr;
  for (std::shared_ptr<Session>& session : sessions) {
    session = ALLOCATED(object, "Session", std::make_shared<Session>());
    TOUCHES("visit", session->hits, object, "Session::hits");
  }
  REPEAT_FOR(seconds_argument(argc, argv)) {
    for (int round = 0; round < 20; ++round) {
      visit(sessions);
    }
  }
  return 0;
}
