#pragma once

#include <string>
#include <vector>

#include "backend.h"

// The backends that there are, and which one a machine, a name or an event calls for.
namespace memprof::backend {

// Best first.
std::vector<const Backend*> all_backends();
bool is_hardware(const Backend& backend);

// The one for this make of processor, usable or not. Null if there is none.
const Backend* hardware_backend(const Machine& machine);
Refusal no_hardware_backend();

// The rest throw Error.

// By any value of --backend but "auto".
const Backend& backend_named(const Machine& machine, const std::string& name);
// The events of -e must agree with each other and with --backend.
const Backend& backend_for_events(const Machine& machine, const Request& request,
                                  const std::vector<Selection>& events);
// If -e names hardware that the machine lacks, says why it does. "No such event" would not.
void require_hardware_for_its_events(const Machine& machine, const Request& request);

}  // namespace memprof::backend
