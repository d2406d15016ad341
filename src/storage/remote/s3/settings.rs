//! Picks a bucket's settings from `fs.s3a.*` properties, then `AWS_*` variables, then the AWS profile.

use std::collections::HashMap;
use std::io;

use super::credentials::{KEY_PROFILE, KeySource, Keys};
use super::profile;
use crate::storage::remote::errors::invalid;
use crate::storage::remote::properties::StoreProperties;

const KEY_PROPERTIES: [&str; 3] = ["fs.s3a.access.key", "fs.s3a.secret.key", "fs.s3a.session.token"];
const KEY_VARIABLES: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

/// Sets of variables with which a platform says where to fetch credentials.
const PLATFORM_VARIABLES: [&[&str]; 3] = [
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
];

#[cfg_attr(test, derive(Debug, PartialEq))]
pub enum Credentials {
    Keys(KeySource),
    Anonymous,
    /// Fetched from where these variables say.
    Platform(&'static [&'static str]),
    InstanceMetadata,
}

/// Holds secrets, so it has no `Debug`.
pub struct BucketSettings {
    pub properties: StoreProperties,
    variables: HashMap<String, String>,
    profile: HashMap<String, String>,
}

impl BucketSettings {
    pub fn new(
        bucket: &str,
        mut properties: StoreProperties,
        variables: impl Iterator<Item = (String, String)>,
    ) -> io::Result<Self> {
        let prefix = format!("fs.s3a.bucket.{bucket}.");
        let for_bucket: Vec<_> = (properties.0.iter())
            .filter_map(|(name, value)| {
                Some((format!("fs.s3a.{}", name.strip_prefix(&prefix)?), value.clone()))
            })
            .collect();
        properties.0.extend(for_bucket);
        let variables = variables.filter(|(_, value)| !value.is_empty()).collect();
        let profile = profile::load(&variables)?;
        Ok(Self { properties, variables, profile })
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// The first of `names` that is set. A name's form tells its source.
    pub fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| match name {
            _ if name.starts_with("fs.") => self.properties.get(name),
            _ if name.starts_with("AWS_") => self.variable(name),
            _ => self.profile.get(*name).map(String::as_str),
        })
    }

    pub fn flag(&self, name: &str) -> io::Result<Option<bool>> {
        let parse = |text: &str| text.to_ascii_lowercase().parse();
        let flag = self.first(&[name]).map(parse).transpose();
        flag.map_err(|_| invalid(format!("{name} must be true or false")))
    }

    pub fn credentials(&self) -> io::Result<Credentials> {
        let providers = self.properties.get("fs.s3a.aws.credentials.provider").unwrap_or_default();
        let first_provider = providers.split(',').next().unwrap_or_default();
        if first_provider.contains("Anonymous") || self.flag("AWS_SKIP_SIGNATURE")? == Some(true) {
            return Ok(Credentials::Anonymous);
        }
        if first_provider.contains("AssumedRole") {
            return Err(unsupported("fs.s3a.aws.credentials.provider assumes a role"));
        }
        if let Some(keys) = self.keys(KEY_PROPERTIES)? {
            return Ok(Credentials::Keys(KeySource::Fixed(keys)));
        }
        if let Some(keys) = self.keys(KEY_VARIABLES)? {
            let expires = self.variable("AWS_CREDENTIAL_EXPIRATION").map(str::parse::<jiff::Timestamp>);
            let expires = expires.and_then(Result::ok).map(Into::into);
            return Ok(Credentials::Keys(KeySource::Fixed(Keys { expires, ..keys })));
        }
        // Keys beside these are for another identity than the one that the profile means.
        if let Some(name) = ["role_arn", "sso_account_id"].iter().find(|name| self.first(&[name]).is_some()) {
            return Err(unsupported(&format!("the AWS profile has {name}")));
        }
        if self.keys(KEY_PROFILE)?.is_some() {
            return Ok(Credentials::Keys(KeySource::Profile(self.variables.clone())));
        }
        if let Some(command) = self.first(&["credential_process"]) {
            return Ok(Credentials::Keys(KeySource::Process(command.into())));
        }
        let is_set = |names: &&[&str]| names.iter().all(|name| self.variable(name).is_some());
        if let Some(names) = PLATFORM_VARIABLES.into_iter().find(is_set) {
            return Ok(Credentials::Platform(names));
        }
        match self.flag("AWS_EC2_METADATA_DISABLED")? {
            Some(false) => Ok(Credentials::InstanceMetadata),
            _ if providers.contains("Anonymous") => Ok(Credentials::Anonymous),
            _ => Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "no S3 credentials found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; \
                 AWS_SKIP_SIGNATURE=true for a public bucket; or AWS_EC2_METADATA_DISABLED=false to use \
                 an EC2 instance's role",
            )),
        }
    }

    fn keys(&self, names: [&str; 3]) -> io::Result<Option<Keys>> {
        Keys::named(names, |name| self.first(&[name]))
    }
}

fn unsupported(what: &str) -> io::Error {
    invalid(format!(
        "{what}, which is not supported; use a profile with \
         `credential_process = aws configure export-credentials --profile NAME`"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "[default]\nregion = eu-west-1\n\n[profile work] # mine\nregion=ap-south-1\ns3 =\n  \
        region = nested\n; region = old\naws_access_key_id = overridden\n[work]\nregion = not-a-profile\n\
        [profile admin]\nrole_arn = arn\n[profile lab]\nservices = ours\n[profile lost]\nservices = theirs\n\
        [services ours]\nsts =\n  endpoint_url = http://sts\ns3 =\n  endpoint_url = http://store\n";
    const CREDENTIALS: &str =
        "[work]\r\n  aws_access_key_id = work-id\r\n  aws_secret_access_key = a/b==\r\n";

    fn settings(properties: &[(&str, &str)], variables: &[(&str, &str)]) -> io::Result<BucketSettings> {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".aws")).unwrap();
        std::fs::write(home.path().join(".aws/config"), CONFIG).unwrap();
        std::fs::write(home.path().join(".aws/credentials"), CREDENTIALS).unwrap();
        let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
        let home_variable = [("HOME", home.path().to_str().unwrap())];
        let variables = variables.iter().chain(&home_variable).map(owned);
        BucketSettings::new("logs", StoreProperties(properties.iter().map(owned).collect()), variables)
    }

    fn keys(id: &str, secret: &str) -> Credentials {
        Credentials::Keys(KeySource::Fixed(Keys {
            id: id.into(),
            secret: secret.into(),
            token: None,
            expires: None,
        }))
    }

    #[test]
    fn a_profile_may_name_a_section_of_endpoints() {
        let lab = settings(&[], &[("AWS_PROFILE", "lab")]).unwrap();
        assert_eq!(lab.first(&["s3.endpoint_url"]), Some("http://store"));
        let error = settings(&[], &[("AWS_PROFILE", "lost")]).err().unwrap();
        assert!(error.to_string().contains("[services theirs]"), "{error}");
    }

    #[test]
    fn a_profile_joins_both_files() {
        let work = settings(&[], &[("AWS_PROFILE", "work")]).unwrap();
        assert!(matches!(work.credentials().unwrap(), Credentials::Keys(KeySource::Profile(_))));
        let found = work.keys(KEY_PROFILE).unwrap().unwrap();
        assert_eq!([found.id, found.secret], ["work-id", "a/b=="]);
        assert_eq!(work.first(&["AWS_REGION", "region"]), Some("ap-south-1"));
        assert_eq!(settings(&[], &[]).unwrap().first(&["region"]), Some("eu-west-1"));
    }

    #[test]
    fn properties_beat_variables_which_beat_the_profile() {
        let mut variables =
            vec![("AWS_PROFILE", "work"), ("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "secret")];
        assert_eq!(settings(&[], &variables).unwrap().credentials().unwrap(), keys("id", "secret"));
        variables.push(("AWS_SESSION_TOKEN", "of another key"));
        let properties = [
            ("fs.s3a.access.key", "any"),
            ("fs.s3a.secret.key", "shared"),
            ("fs.s3a.bucket.logs.access.key", "logs"),
            ("fs.s3a.bucket.other.secret.key", "other"),
        ];
        assert_eq!(settings(&properties, &variables).unwrap().credentials().unwrap(), keys("logs", "shared"));
    }

    #[test]
    fn unusable_credentials_are_explained() {
        let cases: [(&[(&str, &str)], &str); 6] = [
            (&[], "no S3 credentials found"),
            (&[("AWS_ROLE_ARN", "arn"), ("AWS_WEB_IDENTITY_TOKEN_FILE", "")], "no S3 credentials found"),
            (&[("AWS_SECRET_ACCESS_KEY", "hunter2")], "must be set together"),
            (&[("AWS_SESSION_TOKEN", "hunter2\n")], "AWS_SESSION_TOKEN holds a line break"),
            (&[("AWS_PROFILE", "typo")], "AWS_PROFILE is \"typo\""),
            (&[("AWS_PROFILE", "admin")], "has role_arn"),
        ];
        for (variables, expected) in cases {
            let result = settings(&[], variables).and_then(|settings| settings.credentials().map(drop));
            let message = result.unwrap_err().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
