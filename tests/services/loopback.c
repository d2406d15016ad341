/* Preloaded into Hadoop's daemons: some listen on every address, and have no setting to stop that. */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, __CONST_SOCKADDR_ARG address, socklen_t length) {
    const struct sockaddr_in *wanted = address.__sockaddr_in__;
    struct sockaddr_in loopback;
    if (length >= sizeof loopback && wanted->sin_family == AF_INET && wanted->sin_addr.s_addr == INADDR_ANY) {
        loopback = *wanted;
        loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        wanted = &loopback;
    }
    return syscall(SYS_bind, socket, wanted, length);
}
