//! Jobs from the command line: chains, stdin, stdout, splits and counters.
