//! Numbers as Java prints and reads them.
