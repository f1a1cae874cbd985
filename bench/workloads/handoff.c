/*
 * Two threads that alternately compute and block. The arguments are the number of context switches,
 * and the number of loop iterations between two of them.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static long turn_count, iterations_per_turn;
static volatile unsigned long checksum;

/* `argument` has the descriptors to read from and to write to. */
static void *run_turns(void *argument)
{
    const int *fds = argument;
    char token;
    for (long turn = 0; turn < turn_count && read(fds[0], &token, 1) == 1; turn++) {
        for (long i = 0; i < iterations_per_turn; i++)
            checksum = checksum * 31 + (unsigned long)i;
        if (write(fds[1], &token, 1) != 1)
            break;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int forward[2], backward[2];
    if (argc != 3 || pipe(forward) || pipe(backward) || write(forward[1], "", 1) != 1)
        return EXIT_FAILURE;
    turn_count = strtol(argv[1], NULL, 10) / 2;
    iterations_per_turn = strtol(argv[2], NULL, 10);
    pthread_t thread;
    int thread_fds[] = {backward[0], forward[1]};
    if (pthread_create(&thread, NULL, run_turns, thread_fds))
        return EXIT_FAILURE;
    run_turns((int[]){forward[0], backward[1]});
    return pthread_join(thread, NULL);
}
