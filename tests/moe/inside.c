// Gives crews.cu what the library's private header, which is C, says about a handle.
#include "../../moe/moe.h"

const struct channel_state *state_of_channel(ferry_moe_handle_t handle);

const struct channel_state *state_of_channel(ferry_moe_handle_t handle)
{
    return handle->moe->channels[handle->channel].channel.state;
}
