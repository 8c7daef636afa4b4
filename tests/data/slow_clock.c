// Preloaded, it makes the monotonic clock a thousand times slower. A short run then does nothing because time has
// passed, and so makes the same calls however busy the machine is.

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000LL

// The kernel holds deadlines against its own clock. If ours were behind that, every timed wait would spin.
#define HEAD_START (3600 * SECOND)

static long long start;

static long long now(void) {
    struct timespec time;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

__attribute__((constructor)) static void begin(void) {
    start = now();
    // Naps no longer grow with a wait, and short ones cost much CPU time.
    prctl(PR_SET_TIMERSLACK, SECOND / 1000);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock != CLOCK_MONOTONIC) return syscall(SYS_clock_gettime, clock, time);
    const long long slowed = start + HEAD_START + (now() - start) / 1000;
    *time = (struct timespec){slowed / SECOND, slowed % SECOND};
    return 0;
}
