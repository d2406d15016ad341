//! The bundled programs, run as processes.
