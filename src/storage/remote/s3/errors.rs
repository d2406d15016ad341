//! Turns the S3 client's errors into one line that holds no secret.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::iter::successors;

use object_store::client::{HttpError, HttpErrorKind};

pub fn explain(error: object_store::Error) -> io::Error {
    let causes = || successors(Some(&error as &(dyn Error + 'static)), |&cause| cause.source());
    let transport = causes().find_map(|cause| cause.downcast_ref::<HttpError>()).map(HttpError::kind);
    let cause = without_body(&causes().last().map(ToString::to_string).unwrap_or_default());
    let kind = match error {
        _ if transport == Some(HttpErrorKind::Timeout) => {
            let message = "the store gave no answer in time (see fs.s3a.connection.timeout)";
            return io::Error::new(ErrorKind::TimedOut, message);
        }
        _ if transport.is_some() => return io::Error::other(format!("cannot reach the store: {cause}")),
        object_store::Error::NotFound { .. } => ErrorKind::NotFound,
        object_store::Error::PermissionDenied { .. } | object_store::Error::Unauthenticated { .. } => {
            ErrorKind::PermissionDenied
        }
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, cause)
}

/// Keeps only the code and message of an error document. The rest can repeat the request's key and token.
fn without_body(text: &str) -> String {
    let (status, body) = text.split_once('<').unwrap_or((text, ""));
    let status = status.lines().next().unwrap_or_default().trim_end_matches([':', ' ']);
    let field = |tag| body.split_once(tag)?.1.split(['<', '\n']).next();
    [Some(status), field("<Code>"), field("<Message>")].into_iter().flatten().collect::<Vec<_>>().join(": ")
}
