//! `${name}` and `${jobs.name}` in a flow's text.

const MAX_NAME_BYTES: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fragment<'a> {
    Text(&'a str),
    Param(&'a str),
    Job(&'a str),
    /// `${previous}` in a loop. Elsewhere that is a parameter, so only a job's filler can tell.
    Previous,
}

pub const LITERAL_HINT: &str = "write $${ for a literal ${";

pub fn parse(mut text: &str) -> Result<Vec<Fragment<'_>>, String> {
    let mut parts = Vec::new();
    while let Some((before, after)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            parts.extend([Fragment::Text(before), Fragment::Text("${")]);
            text = after;
            continue;
        }
        let closed = after.split_once('}').filter(|(name, _)| name.len() <= MAX_NAME_BYTES);
        let (name, rest) = closed.ok_or_else(|| format!("a ${{ is never closed; {LITERAL_HINT}"))?;
        parts.extend([
            Fragment::Text(before),
            name.strip_prefix("jobs.").map_or(Fragment::Param(name), Fragment::Job),
        ]);
        text = rest;
    }
    parts.push(Fragment::Text(text));
    parts.retain(|part| *part != Fragment::Text(""));
    Ok(parts)
}

/// A reference to `variable` that a POSIX shell takes as part of one word, when it follows `script`.
pub fn shell_reference(script: &[u8], variable: &str) -> String {
    let mut quote = None;
    let mut bytes = script.iter();
    while let Some(&byte) = bytes.next() {
        match (quote, byte) {
            (None | Some(b'"'), b'\\') => drop(bytes.next()),
            (None, b'\'' | b'"') => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
    }
    match quote {
        None => format!("\"${{{variable}}}\""),
        Some(b'"') => format!("${{{variable}}}"),
        Some(_) => format!("'\"${{{variable}}}\"'"),
    }
}

#[cfg(test)]
mod tests {
    use super::Fragment::{Job, Param, Text};
    use super::*;

    #[test]
    fn references_are_told_from_text() {
        assert_eq!(parse("${a}/$1 $$ ${jobs.b}").unwrap(), [Param("a"), Text("/$1 $$ "), Job("b")]);
        assert_eq!(parse("x$${a}").unwrap(), [Text("x"), Text("${"), Text("a}")]);
        assert!(parse("${a").unwrap_err().contains("never closed"));
    }
}
