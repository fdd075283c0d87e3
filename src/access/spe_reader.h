#pragma once

#include "memprof/access/profile.h"

namespace memprof::access {

// Gives the loads and stores in a recording's Arm SPE trace. Any other kind of trace gives nothing.
SampleCounts read_spe(Profile& profile, unsigned workers, const Profile::OnBatch& on_batch);

}  // namespace memprof::access
