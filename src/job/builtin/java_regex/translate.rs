//! Rewrites a Java pattern for the `regex` crate, and refuses what that cannot honour.

/// The name of the wanted group in the result.
pub const WANTED_GROUP: &str = "wanted";

const LINE_ENDINGS: &str = r"\n\r\x85\u2028\u2029";

/// Escapes that stand for a set. Their capitals stand for the rest.
const SETS: [(char, &str); 5] = [
    ('d', "0-9"),
    ('w', "0-9A-Za-z_"),
    ('s', r"\t-\r\x20"),
    ('h', r"\t\x20\xA0\u1680\u180E\u2000-\u200A\u202F\u205F\u3000"),
    ('v', r"\n-\r\x85\u2028\u2029"),
];

/// The names in `\p{..}` that mean ASCII alone.
const POSIX_SETS: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl",
    "XDigit", "Space",
];

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    unicode_case: bool,
    dot_all: bool,
    multiline: bool,
}

enum Atom {
    Letter(char),
    /// Already translated.
    Set(String),
}

pub fn translate(pattern: &str, wanted_group: usize) -> Result<String, String> {
    let pattern = expand_quotes(pattern);
    let mut translator = Translator {
        rest: &pattern,
        flags: Flags::default(),
        outer_flags: Vec::new(),
        groups: 0,
        wanted_group,
    };
    let mut out = String::new();
    while let Some(letter) = translator.next() {
        out += &translator.item(letter)?;
    }
    Ok(out)
}

/// Replaces each `\Q..\E` with escapes for its letters.
fn expand_quotes(pattern: &str) -> String {
    let (mut out, mut letters) = (String::new(), pattern.chars());
    while let Some(letter) = letters.next() {
        if letter == '\\'
            && let Some(rest) = letters.as_str().strip_prefix('Q')
        {
            let (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            out.extend(quoted.chars().map(escaped));
            letters = rest.chars();
        } else {
            out.push(letter);
            out.extend((letter == '\\').then(|| letters.next()).flatten());
        }
    }
    out
}

fn escaped(letter: char) -> String {
    format!(r"\x{{{:X}}}", u32::from(letter))
}

fn unsupported<T>(what: impl std::fmt::Display) -> Result<T, String> {
    Err(format!("{what} is not supported"))
}

struct Translator<'a> {
    rest: &'a str,
    flags: Flags,
    /// What each open group restores when it closes.
    outer_flags: Vec<Flags>,
    groups: usize,
    wanted_group: usize,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let mut letters = self.rest.chars();
        let letter = letters.next();
        self.rest = letters.as_str();
        letter
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> Result<&'a str, String> {
        let inside;
        (inside, self.rest) = self.rest.split_once(end).ok_or_else(|| format!("a {end} is missing"))?;
        Ok(inside)
    }

    /// Translates what starts with `letter`, outside a character class.
    fn item(&mut self, letter: char) -> Result<String, String> {
        // There is no look-ahead, so this takes a last line ending, in a group that lets it be given back.
        let end_of_text = || format!(r"(?:(\r\n|[{LINE_ENDINGS}])?\z)");
        Ok(match letter {
            '(' => self.open_group()?,
            ')' => {
                self.flags = self.outer_flags.pop().ok_or("a ) closes nothing")?;
                ")".into()
            }
            '|' => "|".into(),
            '*' | '+' | '?' => self.quantifier(letter.into())?,
            '{' => {
                let bounds = self.until('}')?;
                self.quantifier(format!("{{{bounds}}}"))?
            }
            '[' => self.class()?,
            '.' if self.flags.dot_all => "(?s:.)".into(),
            '.' => format!("[^{LINE_ENDINGS}]"),
            '^' | '$' if self.flags.multiline => format!("(?mR:{letter})"),
            '^' => r"\A".into(),
            '$' => end_of_text(),
            '\\' if self.eat("Z") => end_of_text(),
            '\\' if self.eat("R") => format!(r"(?:\r\n|[\v\f{LINE_ENDINGS}])"),
            '\\' if self.rest.starts_with("b{g}") => return unsupported(r"\b{g}"),
            // Java 17's word boundaries know every script's letters, although its `\w` does not.
            '\\' if self.rest.starts_with(['A', 'z', 'b', 'B']) => {
                format!(r"(?:\{})", self.next().unwrap_or_default())
            }
            _ => match self.atom(letter)? {
                Atom::Letter(letter) => self.cased(format!("[{}]", self.range(letter, letter))),
                Atom::Set(set) => set,
            },
        })
    }

    fn quantifier(&mut self, mut text: String) -> Result<String, String> {
        if self.eat("+") {
            return unsupported(format_args!("the possessive {text}+"));
        }
        if self.eat("?") {
            text.push('?');
        }
        Ok(text)
    }

    fn open_group(&mut self) -> Result<String, String> {
        for (start, what) in [
            ("?=", "look-ahead"),
            ("?!", "look-ahead"),
            ("?<=", "look-behind"),
            ("?<!", "look-behind"),
            ("?>", "an atomic group"),
        ] {
            if self.eat(start) {
                return unsupported(what);
            }
        }
        self.outer_flags.push(self.flags);
        if self.eat("?<") {
            self.until('>')?;
        } else if self.eat("?") {
            return self.set_flags();
        }
        self.groups += 1;
        Ok(if self.groups == self.wanted_group { format!("(?<{WANTED_GROUP}>") } else { "(?:".into() })
    }

    fn set_flags(&mut self) -> Result<String, String> {
        let mut on = true;
        loop {
            match self.next().ok_or("a ) is missing")? {
                'i' => self.flags.ignore_case = on,
                'u' => self.flags.unicode_case = on,
                's' => self.flags.dot_all = on,
                'm' => self.flags.multiline = on,
                '-' => on = false,
                ':' => return Ok("(?:".into()),
                ')' => {
                    self.outer_flags.pop();
                    return Ok(String::new());
                }
                flag => return unsupported(format_args!("the flag {flag}")),
            }
        }
    }

    /// Translates a character class after its `[`.
    fn class(&mut self) -> Result<String, String> {
        let (mut out, mut depth) = (String::new(), 0);
        let mut letter = '[';
        let mut is_first = false;
        loop {
            match letter {
                '[' => {
                    out += if self.eat("^") { "[^" } else { "[" };
                    depth += 1;
                }
                ']' if !is_first => {
                    out.push(']');
                    depth -= 1;
                }
                '&' if self.eat("&") => out += "&&",
                _ => out += &self.class_member(letter)?,
            }
            if depth == 0 {
                return Ok(self.cased(out));
            }
            is_first = letter == '[';
            letter = self.next().ok_or("a ] is missing")?;
        }
    }

    fn class_member(&mut self, letter: char) -> Result<String, String> {
        let first = match self.atom(letter)? {
            Atom::Letter(first) => first,
            Atom::Set(set) => return Ok(set),
        };
        if self.rest.starts_with("-]") || self.rest.starts_with("-[") || !self.eat("-") {
            return Ok(self.range(first, first));
        }
        let letter = self.next().ok_or("a ] is missing")?;
        match self.atom(letter)? {
            Atom::Letter(last) => Ok(self.range(first, last)),
            Atom::Set(_) => Err("a range ends in a set".into()),
        }
    }

    /// The inside of a class. Unless `u` is set too, `i` pairs ASCII letters alone.
    fn range(&self, first: char, last: char) -> String {
        let mut out = format!("{}-{}", escaped(first), escaped(last));
        if self.flags.ignore_case {
            let letters = (first..=last.min('z')).filter(char::is_ascii_alphabetic);
            out.extend(letters.flat_map(|letter| [letter.to_ascii_lowercase(), letter.to_ascii_uppercase()]));
        }
        out
    }

    fn cased(&self, class: String) -> String {
        if self.flags.ignore_case && self.flags.unicode_case { format!("(?i:{class})") } else { class }
    }

    /// A letter or an escape that means the same inside a class and outside.
    fn atom(&mut self, letter: char) -> Result<Atom, String> {
        if letter != '\\' {
            return Ok(Atom::Letter(letter));
        }
        let escape = self.next().ok_or("it ends in a backslash")?;
        let negation = if escape.is_ascii_uppercase() { "^" } else { "" };
        if let Some((_, set)) = SETS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&escape)) {
            return Ok(Atom::Set(format!("[{negation}{set}]")));
        }
        let code = match escape {
            'p' | 'P' => return Ok(Atom::Set(format!("[{negation}{}]", self.named_set()?))),
            't' => Some(9),
            'n' => Some(10),
            'f' => Some(12),
            'r' => Some(13),
            'a' => Some(7),
            'e' => Some(27),
            'c' => self.next().map(|letter| u32::from(letter) ^ 64),
            '0' => self.number(8, 1, if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 }),
            'x' if self.eat("{") => u32::from_str_radix(self.until('}')?, 16).ok(),
            'x' => self.number(16, 2, 2),
            'u' => self.number(16, 4, 4),
            '1'..='9' | 'k' => return unsupported("a back-reference"),
            'a'..='z' | 'A'..='Z' => return unsupported(format_args!(r"\{escape}")),
            _ => Some(escape.into()),
        };
        code.and_then(char::from_u32)
            .map(Atom::Letter)
            .ok_or_else(|| format!(r"a \{escape} names no character"))
    }

    fn number(&mut self, radix: u32, fewest: usize, most: usize) -> Option<u32> {
        let count = self.rest.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let digits;
        (digits, self.rest) = self.rest.split_at(count);
        u32::from_str_radix(digits, radix).ok().filter(|_| count >= fewest)
    }

    /// The inside of a class for what follows `\p`.
    fn named_set(&mut self) -> Result<String, String> {
        let name = if self.eat("{") { self.until('}')?.into() } else { String::from_iter(self.next()) };
        let bare = name.strip_prefix("Is").unwrap_or(&name);
        let is_category = bare.len() <= 2 || bare == "Letter" || bare == "Alphabetic";
        match bare {
            "Lower" | "Upper" if self.flags.ignore_case && bare == name => Ok("A-Za-z".into()),
            "Lu" | "Ll" | "Lt" if self.flags.ignore_case => Ok(r"\p{LC}".into()),
            _ if POSIX_SETS.contains(&&*name) => Ok(format!("[:{}:]", name.to_ascii_lowercase())),
            _ if is_category || name.starts_with("sc=") || name.starts_with("script=") => {
                Ok(format!(r"\p{{{bare}}}"))
            }
            _ if bare != name => Ok(format!(r"\p{{script={bare}}}")),
            _ => unsupported(format_args!(r"\p{{{name}}}")),
        }
    }
}
