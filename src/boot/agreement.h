// Checks that the PEs run the same build, with the same values for the settings that must match.
#pragma once

// Collective. A difference ends the job.
void agreement_check(const char *call);
