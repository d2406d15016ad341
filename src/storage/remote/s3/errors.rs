//! Turns the S3 library's errors into one line that holds no secret, and whose kind says whether the fault may pass.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::iter::successors;

use object_store::RetryError;
use object_store::client::{HttpError, HttpErrorKind};

/// The codes that AWS's own clients retry whatever the status, which may even be 200.
const PASSING_CODES: [&str; 9] = [
    "ConditionalRequestConflict",
    "InternalError",
    "KMS.ThrottlingException",
    "OperationAborted",
    "RequestTimeout",
    "ServiceUnavailable",
    "SlowDown",
    "Throttling",
    "ThrottlingException",
];

pub fn explain(error: object_store::Error) -> io::Error {
    use object_store::Error::{
        AlreadyExists, NotFound, NotImplemented, PermissionDenied, Precondition, Unauthenticated,
    };
    let cause = without_body(&causes(&error).last().map(ToString::to_string).unwrap_or_default());
    match causes(&error).find_map(|cause| cause.downcast_ref::<HttpError>()).map(HttpError::kind) {
        Some(HttpErrorKind::Timeout) => {
            let message = "the store gave no answer in time (see fs.s3a.connection.timeout)";
            return io::Error::new(ErrorKind::TimedOut, message);
        }
        Some(HttpErrorKind::Request) => {
            return io::Error::new(ErrorKind::NotConnected, format!("cannot reach the store: {cause}"));
        }
        _ => {}
    }
    let (status, code) = answer(&error);
    let kind = match (&error, status) {
        _ if PASSING_CODES.contains(&code) => ErrorKind::ResourceBusy,
        (NotImplemented { .. }, _) | (_, 501) => ErrorKind::Unsupported,
        (_, 408 | 429 | 500..) => ErrorKind::ResourceBusy,
        (NotFound { .. }, _) => ErrorKind::NotFound,
        (AlreadyExists { .. } | Precondition { .. }, _) => ErrorKind::AlreadyExists,
        (PermissionDenied { .. } | Unauthenticated { .. }, _) | (_, 401 | 403) => ErrorKind::PermissionDenied,
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, cause)
}

/// Whether the store says that the keys have run out.
pub fn is_expiry(error: &object_store::Error) -> bool {
    matches!(answer(error).1, "ExpiredToken" | "TokenRefreshRequired")
}

/// Whether other keys might help. The answer to a HEAD has no code.
pub fn may_be_expiry(error: &object_store::Error) -> bool {
    is_expiry(error) || matches!(answer(error), (400, "" | "InvalidToken") | (403, "InvalidAccessKeyId"))
}

/// The status and the code with which the store refused, or zero and nothing.
fn answer(error: &object_store::Error) -> (u16, &str) {
    let Some(refusal) = causes(error).find_map(|cause| cause.downcast_ref::<RetryError>()) else {
        return (0, "");
    };
    let code = refusal.body().and_then(|body| field(body, "<Code>"));
    (refusal.status().map_or(0, |status| status.as_u16()), code.unwrap_or_default())
}

fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    successors(Some(error as &(dyn Error + 'static)), |&cause| cause.source())
}

fn field<'a>(body: &'a str, tag: &str) -> Option<&'a str> {
    body.split_once(tag)?.1.split(['<', '\n']).next()
}

/// Keeps only the code and message of an error document. The rest can repeat the request's key and token.
fn without_body(text: &str) -> String {
    let (status, body) = text.split_once('<').unwrap_or((text, ""));
    let status = status.lines().next().unwrap_or_default().trim_end_matches([':', ' ']);
    let fields = [Some(status), field(body, "<Code>"), field(body, "<Message>")];
    fields.into_iter().flatten().collect::<Vec<_>>().join(": ")
}
