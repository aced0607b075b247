/* What a CTF trace lacks, or shows otherwise than its recording. */
#pragma once

#include "export/ctf/ctf_streams.h"
#include "pipeline/scan/recording.h"

/* After the streams are complete. */
void ctf_warn_of_omissions(const struct recording *recording, const struct ctf_streams *streams);
