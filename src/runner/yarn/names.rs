//! The names in the local folder where Hadoop's commands run.

pub const SHIPPED: &str = "streamrun-shipped";
pub const TO_PUT: &str = "streamrun-put";
pub const FETCHED: &str = "streamrun-fetched";
pub const PRIVATE_CONF: &str = "streamrun-private.xml";
