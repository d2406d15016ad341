//! Which properties must stay off command lines and out of messages.

const SECRET_WORDS: [&str; 5] = ["secret", "pass", "token", "credential", "key"];
/// Hadoop's own names that speak of a record's key.
const RECORD_KEYS: [&str; 7] = ["stream", "map", "mapred", "mapreduce", "num", "key", "reduce"];

/// Whether a property, or the variable that is made from it, may hold a secret.
/// The values of `-cmdenv` are all treated as secrets, whatever their names.
pub fn is_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_about_records = name.split_once(['.', '_']).is_some_and(|(first, _)| RECORD_KEYS.contains(&first));
    SECRET_WORDS.iter().any(|word| name.contains(word) && !(*word == "key" && is_about_records))
}

#[cfg(test)]
mod tests {
    use super::is_secret;

    #[test]
    fn a_records_key_is_no_secret() {
        for name in [
            "fs.s3a.access.key",
            "DB_PASS",
            "APIKEY",
            "fs.azure.account.key.a",
            "mapreduce.job.credentials.binary",
        ] {
            assert!(is_secret(name), "{name}");
        }
        for name in ["stream.num.map.output.key.fields", "mapreduce_job_output_key_class", "threshold"] {
            assert!(!is_secret(name), "{name}");
        }
    }
}
