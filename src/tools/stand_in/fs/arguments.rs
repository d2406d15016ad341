//! A sub-command's flags and operands.

use super::shell::FsFailure;

pub struct FsArgs<'a> {
    flags: Vec<&'a [u8]>,
    pub operands: &'a [&'a [u8]],
}

impl<'a> FsArgs<'a> {
    /// Checks `args` against the `flags` and `operands` of a `FsCommand`. As in Hadoop, flags come first.
    pub fn parse(mut args: &'a [&'a [u8]], flags: &str, operands: &str) -> Result<Self, FsFailure> {
        let mut given = Vec::new();
        while let [flag @ [b'-', _, ..], rest @ ..] = args {
            // A mode such as `-w` looks like a flag.
            if operands.starts_with("<mode>") && *flag != b"-R" {
                break;
            }
            args = rest;
            if *flag == b"--" {
                break;
            }
            match flags.split(' ').find(|known| known.trim_end_matches('=').as_bytes() == *flag) {
                Some(known) if known.ends_with('=') => args = args.get(1..).unwrap_or_default(),
                Some(_) => given.push(*flag),
                None => {
                    return Err(FsFailure::Usage(format!(
                        "Illegal option {}",
                        String::from_utf8_lossy(flag)
                    )));
                }
            }
        }
        let expected = operands.split(' ').filter(|word| word.starts_with('<')).count();
        let miscount =
            |what| FsFailure::Usage(format!("{what} arguments: expected {expected} but got {}", args.len()));
        if args.len() < expected {
            return Err(miscount("Not enough"));
        }
        if args.len() > expected && !operands.contains("...") {
            return Err(miscount("Too many"));
        }
        // An unset shell variable must never stand for the home folder.
        if args.iter().any(|operand| operand.is_empty()) {
            return Err(FsFailure::Usage("Can not create a Path from an empty string".into()));
        }
        Ok(Self { flags: given, operands: args })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.contains(&flag.as_bytes())
    }

    pub fn flags(&self) -> &[&'a [u8]] {
        &self.flags
    }

    /// The operands, or the home folder if there are none.
    pub fn paths(&self) -> &'a [&'a [u8]] {
        if self.operands.is_empty() { &[b"."] } else { self.operands }
    }

    /// The first operand, and the rest.
    pub fn setting_and_paths(&self) -> (&'a [u8], &'a [&'a [u8]]) {
        self.operands.split_first().map_or((b"", &[]), |(first, rest)| (first, rest))
    }

    /// The target is the last of several operands, or else `.`.
    pub fn sources_and_target(&self) -> (&'a [&'a [u8]], &'a [u8]) {
        match self.operands {
            [sources @ .., target] if !sources.is_empty() => (sources, target),
            sources => (sources, b"."),
        }
    }
}
