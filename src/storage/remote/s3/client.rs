//! Builds the S3 client from a bucket's settings.

use std::fs;
use std::io;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{Certificate, ClientOptions, RetryConfig};
use reqwest::Url;

use super::errors::explain;
use super::settings::{BucketSettings, Credentials};
use crate::storage::remote::errors::{at, invalid};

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

pub fn build(bucket: &str, settings: &BucketSettings) -> io::Result<AmazonS3> {
    // This fails only if a provider is installed already, and then that one serves.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is much lighter than aws-lc")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let virtual_hosted = settings.flag("fs.s3a.path.style.access")? == Some(false);
    let endpoint = endpoint(settings, virtual_hosted.then_some(bucket))?;
    let timeout = settings.properties.timeout("fs.s3a.connection.timeout", Duration::from_secs(60))?;
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_region(region(settings)?)
        .with_virtual_hosted_style_request(virtual_hosted)
        .with_client_options(http_options(settings, endpoint.as_ref())?.with_timeout(timeout))
        .with_retry(retries(settings, timeout)?);
    if let Some(endpoint) = endpoint {
        builder = builder.with_endpoint(endpoint.as_str().trim_end_matches('/'));
    }
    builder = match settings.credentials()? {
        Credentials::Keys { id, secret, token } => {
            let builder = builder.with_access_key_id(id).with_secret_access_key(secret);
            token.into_iter().fold(builder, AmazonS3Builder::with_token)
        }
        // The blank keys keep the library from setting up any other source.
        Credentials::Anonymous => {
            builder.with_access_key_id("").with_secret_access_key("").with_skip_signature(true)
        }
        Credentials::Platform(names) => pass_on(builder, settings, names)?,
        Credentials::InstanceMetadata => builder, // What the library does when it is given nothing.
    };
    encrypt(pass_on(builder, settings, &PASSED_ON)?, settings)?.build().map_err(explain)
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

fn region(settings: &BucketSettings) -> io::Result<&str> {
    let names = ["fs.s3a.endpoint.region", "AWS_REGION", "AWS_DEFAULT_REGION", "region"];
    let region = settings.first(&names).unwrap_or("us-east-1");
    if region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        Ok(region)
    } else {
        Err(invalid(format!("{region:?} is not the name of a region")))
    }
}

fn endpoint(settings: &BucketSettings, subdomain: Option<&str>) -> io::Result<Option<Url>> {
    let names = ["fs.s3a.endpoint", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "endpoint_url"];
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

fn http_options(settings: &BucketSettings, endpoint: Option<&Url>) -> io::Result<ClientOptions> {
    let mut options =
        ClientOptions::new().with_allow_http(endpoint.is_some_and(|url| url.scheme() == "http"));
    if let Some(path) = settings.first(&["AWS_CA_BUNDLE", "ca_bundle"]) {
        let bundle = fs::read(path).and_then(|pem| Certificate::from_pem_bundle(&pem).map_err(explain));
        let certificates = bundle.map_err(|error| at(path, error))?;
        options = certificates.into_iter().fold(options, ClientOptions::with_root_certificate);
    }
    Ok(options)
}

/// No retry starts after twice the timeout, so a silent store is given up on in about that time.
fn retries(settings: &BucketSettings, timeout: Duration) -> io::Result<RetryConfig> {
    let limit = settings.properties.get("fs.s3a.retry.limit").map_or(Ok(10), str::parse);
    let max_retries = limit.map_err(|_| invalid("fs.s3a.retry.limit must be a whole number"))?;
    Ok(RetryConfig { max_retries, retry_timeout: timeout * 2, ..Default::default() })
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
