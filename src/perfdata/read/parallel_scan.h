#pragma once

#include "input_file.h"
#include "memprof/perfdata/scan.h"

namespace memprof::perfdata {

// `data` is within the file and starts with a record.
ScanResult scan_records(const InputFile& file, Section data, const Scan& scan);

}  // namespace memprof::perfdata
