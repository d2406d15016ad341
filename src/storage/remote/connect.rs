//! From the start of a URL to its store.

use std::io::{self, ErrorKind};
use std::net::Ipv6Addr;
use std::sync::Arc;

use super::checked::Checked;
use super::errors::invalid;
use super::store::Store;
use super::watcher::Watcher;
use crate::messages::error::at;

/// The store at `root`, such as `s3://bucket`, `s3a://bucket`, `hdfs://host:8020` or `hdfs://`.
/// `properties` are the job's, for `fs.s3a.*`, `dfs.*` and the like. The caller keeps the result for reuse.
pub fn connect(root: &str, properties: &[(String, String)], watcher: &Watcher) -> io::Result<Arc<dyn Store>> {
    let (scheme, authority) = root.split_once("://").unwrap_or_default();
    let authority = authority.trim_end_matches('/');
    // The text is not repeated, since what is not a name may be a password.
    if !is_plain_authority(scheme, authority) {
        return Err(invalid(format!(
            "{scheme}:// must be followed by the name of a bucket or host, with no login or password"
        )));
    }
    let root = format!("{scheme}://{authority}");
    match open_store(scheme, authority, properties, watcher) {
        Ok(store) => Ok(Arc::new(Checked::new(root, store))),
        Err(error) => Err(at(&root, error)),
    }
}

fn is_plain_authority(scheme: &str, authority: &str) -> bool {
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if scheme == "hdfs" && port.parse::<u16>().is_ok() => host,
        _ => authority,
    };
    let ipv6 = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    ipv6.is_some_and(|address| address.parse::<Ipv6Addr>().is_ok())
        || host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

#[cfg_attr(not(any(feature = "s3", feature = "hdfs")), expect(unused_variables))]
fn open_store(
    scheme: &str,
    authority: &str,
    properties: &[(String, String)],
    watcher: &Watcher,
) -> io::Result<Box<dyn Store>> {
    match scheme {
        #[cfg(feature = "s3")]
        "s3" | "s3a" | "s3n" => Ok(Box::new(super::s3::Bucket::connect(authority, properties, watcher)?)),
        #[cfg(feature = "hdfs")]
        "hdfs" => Ok(Box::new(super::hdfs::Hdfs::connect(authority, properties, watcher)?)),
        _ => {
            let feature = if scheme == "hdfs" { "hdfs" } else { "s3" };
            let message = format!("this streamrun was built without the cargo feature `{feature}`");
            Err(io::Error::new(ErrorKind::Unsupported, message))
        }
    }
}
