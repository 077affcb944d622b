/* The mean time of an MPI all-reduce of 8 KiB. It fails if a sum is wrong. */
#include <mpi.h>

#include "figures.h"

#define VALUES 1024
#define WARM_UPS 50
#define REPEATS 500

static void reduce(int rank, int rank_count, int repeats)
{
	double values[VALUES], sums[VALUES];

	for (int repeat = 0; repeat < repeats; repeat++) {
		for (int i = 0; i < VALUES; i++)
			values[i] = repeat + rank;
		MPI_Allreduce(values, sums, VALUES, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		if (sums[VALUES - 1] != rank_count * (repeat + (rank_count - 1) / 2.0))
			MPI_Abort(MPI_COMM_WORLD, 1);
	}
	MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
	int rank, rank_count;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
	reduce(rank, rank_count, WARM_UPS);

	double began_us = now_us();
	reduce(rank, rank_count, REPEATS);
	if (!rank)
		report("us", (now_us() - began_us) / REPEATS);
	return MPI_Finalize();
}
