#include "described_machine.h"

#include "memprof/capture/preparation.h"

namespace memprof::cli {

backend::Machine machine_to_describe(const Context& context) {
  backend::Machine machine = context.sysroot
                                 ? backend::read_machine(*context.sysroot)
                                 : backend::examine_machine(context.machine, context.kernel);
  machine.agent = backend::find_agent(context.described_machine(), context.agent_path);
  if (machine.agent.installed && !context.described_machine().is_copy()) {
    machine.agent.can_time_loads = capture::can_time_loads();
  }
  return machine;
}

}  // namespace memprof::cli
