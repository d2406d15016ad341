//! Which name nodes a URL means, in the terms that the HDFS client takes.

use std::io;

use crate::storage::remote::errors::invalid;
use crate::storage::remote::properties::StoreProperties;

const DEFAULT_PORT: &str = ":8020";
const NAME_NODES: &str = "dfs.ha.namenodes.";
const FAILOVER_ATTEMPTS: &str = "dfs.client.failover.max.attempts";

pub struct NameService {
    pub url: String,
    /// The site files list its name nodes.
    pub is_configured: bool,
}

/// Also puts `properties` in the client's form, which is stricter than Hadoop's.
pub fn name_service(authority: &str, properties: &mut StoreProperties) -> io::Result<NameService> {
    for (name, value) in &mut properties.0 {
        if name.starts_with(NAME_NODES) {
            *value = Vec::from_iter(value.split(',').map(str::trim).filter(|id| !id.is_empty())).join(",");
        } else if name == "hadoop.security.authentication" {
            value.make_ascii_lowercase();
        }
    }
    let default = || properties.get("fs.defaultFS")?.strip_prefix("hdfs://")?.split('/').next();
    let authority = Some(authority).filter(|name| !name.is_empty()).or_else(default).ok_or_else(|| {
        invalid("no name node: write hdfs://HOST:PORT/, or set fs.defaultFS or HADOOP_CONF_DIR")
    })?;
    let host = authority.strip_suffix(DEFAULT_PORT).unwrap_or(authority);
    let name_nodes = properties.get(&format!("{NAME_NODES}{host}")).map(|ids| ids.split(',').count());
    let has_port = host.contains(':') && !host.ends_with(']');
    let url = format!("hdfs://{host}{}", if has_port || name_nodes.is_some() { "" } else { DEFAULT_PORT });
    // The client's own waits are silent, so it only goes round the name nodes.
    properties.0.entry(FAILOVER_ATTEMPTS.into()).or_insert_with(|| name_nodes.unwrap_or(0).to_string());
    Ok(NameService { url, is_configured: name_nodes.is_some() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site() -> StoreProperties {
        let pairs = [
            ("fs.defaultFS", "hdfs://main/"),
            ("dfs.ha.namenodes.main", "a, b,"),
            ("hadoop.security.authentication", "SIMPLE"),
        ];
        StoreProperties(pairs.map(|(name, value)| (name.into(), value.into())).into())
    }

    #[test]
    fn only_a_single_name_node_has_a_port() {
        for (authority, url) in [
            ("", "hdfs://main"),
            ("main:8020", "hdfs://main"),
            ("other", "hdfs://other:8020"),
            ("other:8020", "hdfs://other:8020"),
            ("other:9000", "hdfs://other:9000"),
            ("[::1]", "hdfs://[::1]:8020"),
        ] {
            assert_eq!(name_service(authority, &mut site()).unwrap().url, url);
        }
        let error = name_service("", &mut StoreProperties(Default::default())).err().unwrap();
        assert!(error.to_string().contains("fs.defaultFS"));
    }

    #[test]
    fn what_hadoop_tolerates_is_tidied() {
        let mut properties = site();
        name_service("", &mut properties).unwrap();
        assert_eq!(properties.get("dfs.ha.namenodes.main"), Some("a,b"));
        assert_eq!(properties.get("hadoop.security.authentication"), Some("simple"));
    }
}
