/* What a checkpoint decides while its model is compiled. */
#ifndef SLUICE_COMPILER_CHECKPOINT_H
#define SLUICE_COMPILER_CHECKPOINT_H

#include "frontend/frontend.h"
#include "runtime/run/config.h"

/* Reads the sources' config, if they have one, and offers it and the weights to the front end. */
bool take_config(const WeightSources *sources, Config *config, FrontendOptions *frontend,
                 Error *error);
/* Checks that the loaded model honours all of the config's settings. */
bool check_config(Module *module, const Config *config, Error *error);

/* Lets each parameter that the sources hold in 16 bits stay that way. */
bool take_precisions(Module *module, const WeightSources *sources, Error *error);

#endif
