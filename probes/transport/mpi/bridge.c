// The only code that depends on which MPI a site has. It is C, which the oldest compiler of any site can build.
#include "bridge.h"

#include <mpi.h>
#include <stdio.h>

int sanity_mpi_join(int* rank, int* size) {
  int provided = 0;
  const int status = MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  if (status != MPI_SUCCESS) return status;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, rank);
  return MPI_Comm_size(MPI_COMM_WORLD, size);
}

int sanity_mpi_leave(void) {
  return MPI_Finalize();
}

// A request's type differs from one MPI to another, but its handle for Fortran is an int in all of them.
int sanity_mpi_send(const void* bytes, int count, int peer, int tag, int* request) {
  MPI_Request started = MPI_REQUEST_NULL;
  const int status = MPI_Isend(bytes, count, MPI_BYTE, peer, tag, MPI_COMM_WORLD, &started);
  *request = MPI_Request_c2f(started);
  return status;
}

int sanity_mpi_receive(void* bytes, int count, int peer, int tag, int* request) {
  MPI_Request started = MPI_REQUEST_NULL;
  const int status = MPI_Irecv(bytes, count, MPI_BYTE, peer, tag, MPI_COMM_WORLD, &started);
  *request = MPI_Request_c2f(started);
  return status;
}

int sanity_mpi_test(int request, int* done) {
  MPI_Request started = MPI_Request_f2c(request);
  return MPI_Test(&started, done, MPI_STATUS_IGNORE);
}

void sanity_mpi_explain(int status, char* text, unsigned size, int* out_of_memory) {
  char whole[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  int kind = MPI_ERR_UNKNOWN;
  MPI_Error_string(status, whole, &length);
  MPI_Error_class(status, &kind);
  snprintf(text, size, "%s", whole);
  *out_of_memory = kind == MPI_ERR_NO_MEM;
}
