//! Sizes such as `512M`.

/// Bytes, with an optional `K`, `M`, `G` or `T` (powers of 1024) that `B` or `iB` may follow.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_ascii_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let shift = match &lower[number.len()..] {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        "t" | "tb" | "tib" => Some(40),
        _ => None,
    };
    match (number.trim().parse::<f64>(), shift) {
        (Ok(number), Some(shift)) if number * (1u64 << shift) as f64 >= 1.0 => {
            Ok((number * (1u64 << shift) as f64) as u64)
        }
        _ => Err("expected a size above zero, such as 4096, 64K, 512M or 1.5G".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for (text, bytes) in [("7", 7), ("64k", 65536), ("4 MiB", 4 << 20), ("1.5GB", 3 << 29)] {
            assert_eq!(parse_size(text), Ok(bytes));
        }
        for text in ["", "M", "0", "-4M", "4X", "nan", "inf"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
