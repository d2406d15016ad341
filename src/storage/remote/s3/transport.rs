//! HTTP for the S3 client. A request fails on silence, however long it takes while bytes move.

use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody,
    HttpService,
};
use object_store::{ClientConfigKey, ClientOptions};
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Body, Certificate, Request, Response, Url};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::sys::sync::lock;

/// A body is handed over in chunks of this size, each of which is a sign of life.
const CHUNK: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_RESERVED: u64 = 8 << 20;

#[derive(Clone, Debug)]
pub struct Transport {
    client: reqwest::Client,
    silence: Duration,
    allows_http: bool,
    /// Where the store last said that the bucket is, when it refused a request.
    named_region: Arc<Mutex<Option<String>>>,
}

impl Transport {
    pub fn new(silence: Duration, certificates: Vec<Certificate>) -> io::Result<Self> {
        // This fails only if a provider is installed already, and then that one serves.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is much lighter than aws-lc")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder()
            .user_agent(concat!("streamrun/", env!("CARGO_PKG_VERSION")))
            .tls_certs_merge(certificates)
            .connect_timeout(CONNECT_TIMEOUT)
            .http1_only()
            .build()
            .map_err(io::Error::other)?;
        Ok(Self { client, silence, allows_http: true, named_region: Arc::default() })
    }

    pub fn named_region(&self) -> Option<String> {
        lock(&self.named_region).clone()
    }

    /// The status and the body of the answer to a URL that is signed already.
    pub async fn get(&self, url: Url) -> Result<(u16, Bytes), HttpError> {
        let mut response = self.send(Request::new(reqwest::Method::GET, url), Bytes::new()).await?;
        Ok((response.status().as_u16(), self.receive(&mut response).await?))
    }

    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let invalid = |cause: String| HttpError::new_boxed(HttpErrorKind::InvalidRequest, cause.into());
        let url = Url::parse(&head.uri.to_string()).map_err(|error| invalid(error.to_string()))?;
        if url.scheme() == "http" && !self.allows_http {
            return Err(invalid("the address must start with https://".into()));
        }
        let mut request = Request::new(head.method, url);
        *request.headers_mut() = head.headers;
        let mut response = self.send(request, HttpResponseBody::new(body).bytes().await?).await?;
        let region = response.headers().get("x-amz-bucket-region").and_then(|name| name.to_str().ok());
        if region.is_some() && matches!(response.status().as_u16(), 301 | 400) {
            *lock(&self.named_region) = region.map(String::from);
        }
        let mut answer = HttpResponse::new(self.receive(&mut response).await?.into());
        *answer.status_mut() = response.status();
        *answer.headers_mut() = std::mem::take(response.headers_mut());
        Ok(answer)
    }

    async fn send(&self, mut request: Request, body: Bytes) -> Result<Response, HttpError> {
        let (began, moved) = (Instant::now(), Arc::new(Notify::new()));
        *request.body_mut() = Some(if body.len() <= CHUNK {
            body.into()
        } else {
            request.headers_mut().insert(CONTENT_LENGTH, body.len().into());
            let moved = moved.clone();
            Body::wrap_stream(stream::iter((0..body.len()).step_by(CHUNK)).map(move |start| {
                moved.notify_one();
                Ok::<_, io::Error>(body.slice(start..body.len().min(start + CHUNK)))
            }))
        });
        let (mut response, mut allowed) = (pin!(self.client.execute(request)), self.silence);
        loop {
            tokio::select! {
                response = &mut response => return response.map_err(failure),
                // What the kernel has buffered leaves unseen, and the slower the link, the longer that takes.
                () = moved.notified() => allowed = self.silence + began.elapsed(),
                () = sleep(allowed) => return Err(silent()),
            }
        }
    }

    /// No answer is larger than a piece of a file or a page of a listing, so each is read whole.
    async fn receive(&self, response: &mut Response) -> Result<Bytes, HttpError> {
        let mut body =
            BytesMut::with_capacity(response.content_length().unwrap_or(0).min(MOST_RESERVED) as usize);
        while let Some(chunk) =
            timeout(self.silence, response.chunk()).await.map_err(|_| silent())?.map_err(failure)?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(body.freeze())
    }
}

fn silent() -> HttpError {
    HttpError::new(HttpErrorKind::Timeout, io::Error::from(io::ErrorKind::TimedOut))
}

fn failure(error: reqwest::Error) -> HttpError {
    let kind = if error.is_builder() { HttpErrorKind::InvalidRequest } else { HttpErrorKind::Request };
    // A URL may hold a signature.
    HttpError::new(kind, error.without_url())
}

impl HttpService for Transport {
    fn call<'a: 'b, 'b>(&'a self, request: HttpRequest) -> BoxFuture<'b, Result<HttpResponse, HttpError>>
    where
        Self: 'b,
    {
        Box::pin(self.exchange(request))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let allows_http = options.get_config_value(&ClientConfigKey::AllowHttp).as_deref() == Some("true");
        Ok(HttpClient::new(Self { allows_http, ..self.clone() }))
    }
}
