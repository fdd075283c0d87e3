#pragma once

#include <string>
#include <vector>

#include "memprof/views/annotate.h"
#include "memprof/views/page.h"
#include "page/cube_maker.h"

namespace memprof::views {

struct SourceListings {
  std::vector<table::SourceListing> listings;
  std::vector<std::string> notes;
  std::vector<std::string> files_copied;  // whole paths, which the listings do not have
};

// What to ask of the annotation, for source_listings().
AnnotateOptions annotate_options_for(const PageOptions& options);

// The hot functions of an annotation, as they may be given to a stranger: with no folders, and with
// text only from files that are named like source.
SourceListings source_listings(const Query& query, const Annotation& annotation,
                               const CubeMaker& cube, const PageOptions& options);

}  // namespace memprof::views
