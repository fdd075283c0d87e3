// Passes a rumour from peer to peer, and each hearer decides who hears it next.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef FIXED
#include "advised.h"
#else
struct Peer {
  uint32_t heard;
  char host[124];
  uint32_t trust;
  unsigned char public_key[128];
  uint32_t last_round;
  char client[120];
  uint32_t version;
};
#endif

enum { kPeers = 12000, kRounds = 28000000 };

static uint64_t mix(uint64_t value) {
  value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
  return value ^ value >> 29;
}

__attribute__((noinline)) static uint64_t tell(struct Peer* peer, uint32_t round, uint64_t rumour) {
  uint32_t silence = round - peer->last_round;
  peer->last_round = round;
  peer->heard += 1;
  peer->trust = peer->trust / 2 + silence % 256;
  peer->version ^= (uint32_t)rumour;
  return mix(rumour + peer->heard + peer->trust + peer->version);
}

int main(void) {
  static struct Peer* peers[kPeers];
  for (int at = 0; at < kPeers; ++at) {
    peers[at] = calloc(1, sizeof(struct Peer));
    if (!peers[at]) {
      return 1;
    }
    snprintf(peers[at]->host, sizeof peers[at]->host, "peer-%d", at);
    peers[at]->trust = mix(at) % 100;
  }
  uint64_t rumour = 1;
  for (uint32_t round = 0; round < kRounds; ++round) {
    rumour = mix(tell(peers[rumour % kPeers], round, rumour));
  }
  printf("%llu %s\n", (unsigned long long)rumour, peers[rumour % kPeers]->host);
  for (int at = 0; at < kPeers; ++at) {
    free(peers[at]);
  }
}
