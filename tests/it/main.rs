//! Tests of the built binary, as one program so that it links once.

mod bundled;
mod hadoop_fs;
mod stores;
