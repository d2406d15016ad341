//! The spelling of a path: its scheme, its authority and the rest.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    File,
    Hdfs,
    S3,
    /// An unknown store, or a `file:` URL with the name of a host.
    Other,
}

#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub scheme: Scheme,
    /// The scheme and authority as they were written.
    pub prefix: &'a [u8],
    pub path: &'a [u8],
}

impl<'a> Address<'a> {
    /// Text with no scheme is a path of the scheme `default`. A name such as `a:b` has none.
    pub fn parse(text: &'a [u8], default: Scheme) -> Self {
        let length = text.iter().take_while(|&byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte));
        let (name, rest) = text.split_at(length.count());
        let name = name.to_ascii_lowercase();
        let (authority, path) = match rest {
            [b':', b'/', b'/', rest @ ..] => rest.split_at(memchr::memchr(b'/', rest).unwrap_or(rest.len())),
            [b':', path @ ..] if name == b"file" || name == b"hdfs" => (&[][..], path),
            _ => return Self { scheme: default, prefix: b"", path: text },
        };
        let scheme = match (name.as_slice(), authority) {
            (b"file", b"" | b"localhost") => Scheme::File,
            (b"hdfs", _) => Scheme::Hdfs,
            (b"s3" | b"s3a" | b"s3n", _) => Scheme::S3,
            _ => Scheme::Other,
        };
        let prefix = &text[..text.len() - path.len()];
        Self { scheme, prefix, path: if path.is_empty() && !authority.is_empty() { b"/" } else { path } }
    }
}
