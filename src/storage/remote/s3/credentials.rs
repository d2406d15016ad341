//! Keys, and getting new ones when temporary ones run out.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::Value;

use super::profile;
use crate::storage::remote::errors::invalid;

pub const KEY_PROFILE: [&str; 3] = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
const RENEW_AHEAD: Duration = Duration::from_secs(300);

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub struct Keys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
    pub expires: Option<SystemTime>,
}

impl Keys {
    /// The three come from one source, since a token belongs to its key.
    pub fn named<'a>(names: [&str; 3], value: impl Fn(&str) -> Option<&'a str>) -> io::Result<Option<Self>> {
        let values = names.map(|name| value(name).map(String::from));
        for (name, value) in names.iter().zip(&values) {
            if value.as_ref().is_some_and(|text| text.chars().any(char::is_control)) {
                return Err(invalid(format!("{name} holds a line break or another control character")));
            }
        }
        match values {
            [Some(id), Some(secret), token] => Ok(Some(Self { id, secret, token, expires: None })),
            [None, None, _] => Ok(None),
            _ => Err(invalid(format!("{} and {} must be set together", names[0], names[1]))),
        }
    }

    /// When to get the next ones. Short-lived keys serve for half their time.
    pub fn renewal_time(&self) -> Option<SystemTime> {
        let left = self.expires?.duration_since(SystemTime::now()).unwrap_or_default();
        Some(self.expires? - RENEW_AHEAD.min(left / 2))
    }
}

#[cfg_attr(test, derive(Debug, PartialEq))]
pub enum KeySource {
    Fixed(Keys),
    /// The profile that these variables select. Login tools write new keys into its files.
    Profile(HashMap<String, String>),
    /// The profile's `credential_process`.
    Process(String),
}

impl KeySource {
    /// This blocks.
    pub fn fetch(&self) -> io::Result<Keys> {
        match self {
            Self::Fixed(keys) => Ok(keys.clone()),
            Self::Profile(variables) => {
                let profile = profile::load(variables)?;
                let keys = Keys::named(KEY_PROFILE, |name| profile.get(name).map(String::as_str))?;
                keys.ok_or_else(|| invalid("the AWS profile has lost its keys"))
            }
            Self::Process(command) => run(command).map_err(|error| {
                io::Error::new(
                    ErrorKind::PermissionDenied,
                    format!("the AWS profile's credential_process {error}"),
                )
            }),
        }
    }
}

/// Its stdout holds secrets, so no error repeats that.
fn run(command: &str) -> Result<Keys, String> {
    let words = shlex::split(command).unwrap_or_default();
    let (program, args) = words.split_first().ok_or("is not a command")?;
    let ran = Command::new(program).args(args).stdin(Stdio::null()).output();
    let ran = ran.map_err(|error| format!("{program} cannot start: {error}"))?;
    if !ran.status.success() {
        let said = String::from_utf8_lossy(&ran.stderr);
        return Err(format!(
            "{program} failed ({}): {}",
            ran.status,
            said.trim().lines().last().unwrap_or_default()
        ));
    }
    let printed: Value = serde_json::from_slice(&ran.stdout).unwrap_or_default();
    let keys = Keys::named(["AccessKeyId", "SecretAccessKey", "SessionToken"], |name| printed[name].as_str());
    let keys = keys.ok().flatten().filter(|_| printed["Version"] == 1);
    let keys = keys.ok_or("did not print JSON with Version 1, AccessKeyId and SecretAccessKey")?;
    let expires = printed["Expiration"].as_str().map(str::parse::<Timestamp>).transpose();
    let expires = expires.map_err(|_| "printed an Expiration that is not a time with a zone")?;
    Ok(Keys { expires: expires.map(Into::into), ..keys })
}
