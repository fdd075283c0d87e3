#include "memprof/report/layout.h"

namespace memprof::report {

table::Document make_layouts(Analysis& /*analysis*/, const LayoutOptions& /*options*/) {
  return {.tables_key = "types"};
}

}  // namespace memprof::report
