// All that sanity-check asks of MPI. A site builds bridge.c against its own MPI and keeps the result through upgrades,
// so a change to these functions needs a new number in the library's name.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// Those that return an int return 0, or a status for sanity_mpi_explain.
int sanity_mpi_join(int* rank, int* size);
int sanity_mpi_leave(void);  // NOLINT(modernize-redundant-void-arg): this is C
int sanity_mpi_send(const void* bytes, int count, int peer, int tag, int* request);
int sanity_mpi_receive(void* bytes, int count, int peer, int tag, int* request);
int sanity_mpi_test(int request, int* done);
void sanity_mpi_explain(int status, char* text, unsigned size, int* out_of_memory);

#ifdef __cplusplus
}
#endif
