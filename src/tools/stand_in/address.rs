//! The spelling of a path: its scheme, its authority and the rest.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Hdfs,
    File,
    /// Another store, or a `file:` URI with the name of a host.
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
    /// Text with no scheme is a path of the scheme `default`.
    pub fn parse(text: &'a [u8], default: Scheme) -> Self {
        let plain = Self { scheme: default, prefix: b"", path: text };
        let length = text.iter().take_while(|&byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte));
        let (name, rest) = text.split_at(length.count());
        let Some(rest) = rest.strip_prefix(b":").filter(|_| !name.is_empty()) else { return plain };
        let (authority, path) = match rest.strip_prefix(b"//") {
            Some(rest) => {
                let (authority, path) = rest.split_at(memchr::memchr(b'/', rest).unwrap_or(rest.len()));
                (Some(authority), path)
            }
            None => (None, rest),
        };
        let scheme = match (name.to_ascii_lowercase().as_slice(), authority) {
            (b"hdfs", _) => Scheme::Hdfs,
            (b"file", None | Some(b"" | b"localhost")) => Scheme::File,
            (_, Some(_)) => Scheme::Other,
            (_, None) => return plain,
        };
        let prefix = &text[..text.len() - path.len()];
        let is_bare_host = path.is_empty() && authority.is_some_and(|host| !host.is_empty());
        Self { scheme, prefix, path: if is_bare_host { b"/" } else { path } }
    }
}
