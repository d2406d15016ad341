//! Sets up the S3 library from a bucket's settings.

use std::fs;
use std::io;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::{ClientOptions, RetryConfig};
use reqwest::{Certificate, Url};

use super::credentials::KeySource;
use super::errors::explain;
use super::settings::{BucketSettings, Credentials};
use super::transport::Transport;
use crate::messages::error::at;
use crate::storage::remote::errors::invalid;

/// Variables that the client library reads under the same name.
const PASSED_ON: [&str; 7] = [
    "AWS_CHECKSUM_ALGORITHM",
    "AWS_CONDITIONAL_PUT",
    "AWS_DISABLE_BULK_DELETE",
    "AWS_ENDPOINT_URL_STS",
    "AWS_REQUEST_PAYER",
    "AWS_ROLE_SESSION_NAME",
    "AWS_USE_DUALSTACK_ENDPOINT",
];

/// All that the library needs but the region and the keys, which may change while a job runs.
pub struct Setup {
    pub builder: AmazonS3Builder,
    pub transport: Transport,
    /// None for Amazon's.
    pub endpoint: Option<Url>,
    /// None if the library finds its own credentials, or needs none.
    pub key_source: Option<KeySource>,
}

pub fn set_up(bucket: &str, settings: &BucketSettings) -> io::Result<Setup> {
    let virtual_hosted = settings.flag("fs.s3a.path.style.access")? == Some(false);
    let endpoint = endpoint(settings, virtual_hosted.then_some(bucket))?;
    let silence = settings.properties.timeout("fs.s3a.connection.timeout", Duration::from_secs(60))?;
    let transport = Transport::new(silence, certificates(settings)?)?;
    let is_plain_http = endpoint.as_ref().is_some_and(|url| url.scheme() == "http");
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_virtual_hosted_style_request(virtual_hosted)
        .with_http_connector(transport.clone())
        .with_client_options(ClientOptions::new().with_allow_http(is_plain_http))
        // The library's own retries would be silent, and keep a signature that grows old.
        .with_retry(RetryConfig { max_retries: 0, ..Default::default() });
    if let Some(endpoint) = &endpoint {
        builder = builder.with_endpoint(endpoint.as_str().trim_end_matches('/'));
    }
    let mut key_source = None;
    match settings.credentials()? {
        Credentials::Keys(source) => key_source = Some(source),
        // The blank keys keep the library from setting up any other source.
        Credentials::Anonymous => {
            builder = builder.with_access_key_id("").with_secret_access_key("").with_skip_signature(true);
        }
        Credentials::Platform(names) => builder = pass_on(builder, settings, names)?,
        Credentials::InstanceMetadata => {} // What the library does when it is given nothing.
    }
    let builder = encrypt(pass_on(builder, settings, &PASSED_ON)?, settings)?;
    Ok(Setup { builder, transport, endpoint, key_source })
}

fn pass_on(
    mut builder: AmazonS3Builder,
    settings: &BucketSettings,
    names: &[&str],
) -> io::Result<AmazonS3Builder> {
    for name in names {
        if let Some(value) = settings.variable(name) {
            builder = builder.with_config(name.to_ascii_lowercase().parse().map_err(explain)?, value);
        }
    }
    Ok(builder)
}

pub fn region(settings: &BucketSettings) -> io::Result<&str> {
    let names = ["fs.s3a.endpoint.region", "AWS_REGION", "AWS_DEFAULT_REGION", "region"];
    let region = settings.first(&names).unwrap_or("us-east-1");
    if is_region(region) {
        Ok(region)
    } else {
        Err(invalid(format!("{region:?} is not the name of a region")))
    }
}

/// It may become part of a host's name.
pub fn is_region(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

fn endpoint(settings: &BucketSettings, subdomain: Option<&str>) -> io::Result<Option<Url>> {
    let names =
        ["fs.s3a.endpoint", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "s3.endpoint_url", "endpoint_url"];
    let Some(text) = settings.first(&names) else { return Ok(None) };
    let secure = settings.flag("fs.s3a.connection.ssl.enabled")?.unwrap_or(true);
    let (scheme, rest) = text.split_once("://").unwrap_or((if secure { "https" } else { "http" }, text));
    let parse = |prefix: &str| Url::parse(&format!("{scheme}://{prefix}{rest}")).ok();
    let plain =
        parse("").filter(|url| matches!(url.scheme(), "http" | "https") && !rest.contains(['@', '?', '#']));
    let url = match (plain, subdomain) {
        (Some(url), Some(bucket)) if url.domain().is_some() => parse(&format!("{bucket}.")),
        // An address has no subdomains, so the bucket goes in the path after all.
        (Some(url), Some(bucket)) => {
            Url::parse(&format!("{}/{bucket}", url.as_str().trim_end_matches('/'))).ok()
        }
        (plain, _) => plain,
    };
    url.map(Some).ok_or_else(|| invalid("the S3 endpoint must look like https://host:port, with no login"))
}

fn certificates(settings: &BucketSettings) -> io::Result<Vec<Certificate>> {
    let Some(path) = settings.first(&["AWS_CA_BUNDLE", "ca_bundle"]) else { return Ok(Vec::new()) };
    let bundle = fs::read(path).and_then(|pem| Certificate::from_pem_bundle(&pem).map_err(io::Error::other));
    bundle.map_err(|error| at(path, error))
}

fn encrypt(builder: AmazonS3Builder, settings: &BucketSettings) -> io::Result<AmazonS3Builder> {
    let algorithm =
        settings.first(&["fs.s3a.encryption.algorithm", "fs.s3a.server-side-encryption-algorithm"]);
    let name = match algorithm {
        None => return Ok(builder),
        Some("AES256") => "AES256",
        Some("SSE-KMS") => "aws:kms",
        Some("DSSE-KMS") => "aws:kms:dsse",
        Some(_) => return Err(invalid("fs.s3a.encryption.algorithm must be AES256, SSE-KMS or DSSE-KMS")),
    };
    let builder = builder.with_config("aws_server_side_encryption".parse().map_err(explain)?, name);
    match settings.first(&["fs.s3a.encryption.key", "fs.s3a.server-side-encryption.key"]) {
        Some(key) => Ok(builder.with_config("aws_sse_kms_key_id".parse().map_err(explain)?, key)),
        None => Ok(builder),
    }
}
