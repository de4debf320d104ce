/* An Allreduce and a collective MPI-IO write. It is both C and C++. Usage: collective FILE */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank, size, sum;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);

    char digit = (char)('0' + rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank, &digit, 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    if (rank == 0) {
        printf("%d ranks sum to %d\n", size, sum);
    }
    return MPI_Finalize();
}
