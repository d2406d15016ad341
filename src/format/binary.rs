//! The `rawbytes` and `typedbytes` protocols between streamrun and a stage.

use std::io;

use super::kind::{Kind, Schema, typed, writable};
use super::record::RecordSink;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Raw,
    Typed,
    /// No records at all: values are stretches of one stream of bytes.
    Stream,
}

impl Binary {
    /// Appends a record as a stage reads it.
    pub fn encode(self, schema: Schema, key: &[u8], value: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        for (kind, held) in [(schema.key, key), (schema.value, value)] {
            match (self, kind) {
                (Self::Raw, Kind::Bytes | Kind::Typed) => kind.serialize(held, out)?,
                (Self::Raw, _) => writable::with_length(out, |out| kind.serialize(held, out))?,
                (Self::Typed, _) => kind.to_typed(held, out)?,
                (Self::Stream, _) => out.extend_from_slice(held),
            }
        }
        Ok(())
    }

    /// The type of the keys and values that `decode` gives.
    pub fn kind(self) -> Kind {
        match self {
            Self::Raw | Self::Stream => Kind::Bytes,
            Self::Typed => Kind::Typed,
        }
    }

    /// Passes on the whole records at the start of `bytes`. Returns the bytes used and the records found.
    ///
    /// An incomplete typed container is walked again on each call. To keep that linear, let the unused
    /// bytes double before calling again.
    pub fn decode(self, bytes: &[u8], sink: &mut dyn RecordSink) -> io::Result<(usize, u64)> {
        if self == Self::Stream {
            return sink.record(&[], bytes).map(|()| (bytes.len(), 1));
        }
        let (mut rest, mut records) = (bytes, 0);
        while let Some((key, after_key)) = self.split_datum(rest)?
            && let Some((value, after_value)) = self.split_datum(after_key)?
        {
            sink.record(key, value)?;
            (rest, records) = (after_value, records + 1);
        }
        Ok((bytes.len() - rest.len(), records))
    }

    /// The held form of the first key or value and what follows it, unless it is incomplete.
    #[inline]
    fn split_datum(self, bytes: &[u8]) -> io::Result<Option<(&[u8], &[u8])>> {
        match self {
            Self::Raw | Self::Stream => writable::split_sized(bytes),
            Self::Typed => typed::split(bytes),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Records = Vec<(Vec<u8>, Vec<u8>)>;

    fn random_object(random: &mut fastrand::Rng, depth: u8, out: &mut Vec<u8>) {
        let code = random.u8(0..if depth == 0 { 8 } else { 11 });
        let count = random.u32(..4);
        out.push(code);
        if matches!(code, 0 | 7 | 8 | 10) {
            out.extend(count.to_be_bytes());
        }
        let (bytes, items) = match code {
            1 | 2 => (1, 0),
            3 | 5 => (4, 0),
            4 | 6 => (8, 0),
            8 | 9 => (0, count),
            10 => (0, 2 * count),
            _ => (count, 0),
        };
        out.extend((0..bytes).map(|_| random.u8(..)));
        (0..items).for_each(|_| random_object(random, depth - 1, out));
        out.extend((code == 9).then_some(255));
    }

    fn random_stream(random: &mut fastrand::Rng, binary: Binary) -> (Records, Vec<u8>) {
        let mut object = || {
            let mut out = Vec::new();
            random_object(random, 3, &mut out);
            out
        };
        let records: Records = (0..4).map(|_| (object(), object())).collect();
        let schema = Schema { key: binary.kind(), value: binary.kind() };
        let mut bytes = Vec::new();
        records.iter().for_each(|(key, value)| binary.encode(schema, key, value, &mut bytes).unwrap());
        (records, bytes)
    }

    #[test]
    fn a_line_is_an_offset_and_text_with_its_bytes_kept() {
        let encoded = |binary: Binary| {
            let mut out = Vec::new();
            binary.encode(Schema { key: Kind::Long, value: Kind::Text }, b"258", b"a\xff", &mut out).unwrap();
            out
        };
        assert_eq!(encoded(Binary::Raw), b"\0\0\0\x08\0\0\0\0\0\0\x01\x02\0\0\0\x03\x02a\xff");
        assert_eq!(encoded(Binary::Typed), b"\x04\0\0\0\0\0\0\x01\x02\x07\0\0\0\x02a\xff");
    }

    #[test]
    fn records_survive_arriving_a_byte_at_a_time() {
        let mut random = fastrand::Rng::with_seed(1);
        for binary in [Binary::Raw, Binary::Typed].repeat(100) {
            let (records, bytes) = random_stream(&mut random, binary);
            let (mut found, mut start, mut count) = (Records::new(), 0, 0);
            for end in 0..=bytes.len() {
                let (used, more) = binary.decode(&bytes[start..end], &mut found).unwrap();
                (start, count) = (start + used, count + more);
            }
            assert_eq!((found, start, count), (records, bytes.len(), 4));
        }
    }

    #[test]
    fn whatever_damaged_typed_bytes_decode_to_can_be_printed() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let (_, mut bytes) = random_stream(&mut random, Binary::Typed);
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..) >> random.u8(..8);
            let mut found = Records::new();
            if let Err(error) = Binary::Typed.decode(&bytes, &mut found) {
                assert_eq!(error.kind(), io::ErrorKind::InvalidData);
            }
            for datum in found.iter().flat_map(|(key, value)| [key, value]) {
                Kind::Typed.to_text(datum, &mut Vec::new()).unwrap();
            }
        }
    }

    #[test]
    fn a_partial_length_is_left_unused() {
        assert_eq!(Binary::Raw.decode(b"\0\0\0\0\0\0\0\0\0\0", &mut Records::new()).unwrap(), (8, 1));
    }

    #[test]
    fn bad_lengths_codes_and_nesting_are_refused() {
        for (binary, bytes, cause) in [
            (Binary::Raw, &[255; 4][..], "negative"),
            (Binary::Typed, &[11], "11 is not"),
            (Binary::Typed, &[255], "255 is not"),
            (Binary::Typed, &[9; 100_000], "limit of 200"),
        ] {
            let error = binary.decode(bytes, &mut Records::new()).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
