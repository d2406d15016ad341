//! Values as Avro's Java library prints them, which is nearly JSON.

/// A string between quotes.
pub fn string(letters: impl Iterator<Item = char>, out: &mut Vec<u8>) {
    out.push(b'"');
    for letter in letters {
        match letter {
            '"' | '\\' => out.extend([b'\\', letter as u8]),
            '\x08' => out.extend_from_slice(b"\\b"),
            '\x0c' => out.extend_from_slice(b"\\f"),
            '\n' => out.extend_from_slice(b"\\n"),
            '\r' => out.extend_from_slice(b"\\r"),
            '\t' => out.extend_from_slice(b"\\t"),
            '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{2000}'..='\u{20ff}' => {
                out.extend_from_slice(format!("\\u{:04X}", u32::from(letter)).as_bytes());
            }
            _ => out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    out.push(b'"');
}

/// A `fixed` is a list of signed bytes.
pub fn fixed(bytes: &[u8], out: &mut Vec<u8>) {
    let signed: Vec<i8> = bytes.iter().map(|&byte| byte as i8).collect();
    out.extend_from_slice(format!("{signed:?}").as_bytes());
}
