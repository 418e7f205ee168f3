/* The methods of the store itself, as against those of the applications on it. */
#ifndef RPC_METHODS_CORE_H
#define RPC_METHODS_CORE_H

/* Once, before any thread starts. */
void rpc_core_register(void);

#endif
