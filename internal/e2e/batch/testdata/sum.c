/* Adds up the ranks' numbers, and says where and when. With an argument, it then waits to be ended. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
	long started = time(NULL);
	int rank, size, sum;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
	if (rank == 0) {
		const char *reservation = getenv("SLURM_JOB_RESERVATION");
		printf("%d %d %s %ld %s\n", size, sum, getenv("SLURM_JOB_NODELIST"), started, reservation ? reservation : "");
		fflush(stdout);
	}
	MPI_Finalize();
	if (argc > 1)
		sleep(600);
	return 0;
}
